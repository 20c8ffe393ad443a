//! The candidates that only a GPU has, whose kernel is `device-kernels/ops/cuda-contraction`. None
//! has run on a GPU, so their sizes and their order are reasoned, not measured.

use super::problem::{ContractionLaunch, Gpu, Problem};
use crate::{
    Buffer, Format, Kernel, ProgramBuilder,
    ops::{formats::cpp_type, skeleton},
};

pub(super) mod kernel {
    crate::handlers!("device-kernels/ops/cuda-contraction/handlers.h");
}

pub(super) const WARPS: usize = 4;
/// The A100 and the H100. Others that know the instruction run it no faster than FMA, or are not
/// known to.
const FP64_TENSOR_CORES: [u32; 2] = [80, 90];
/// Rings of this size keep enough loads in flight to use an SM's share of the bandwidth.
const RINGS_BYTES: usize = 64 << 10;

/// For each axis, the kernel's `Walk`: the points between slabs, between a slab's rows, between the
/// points of a sum, and between the lines of U that neighbouring groups of lanes give to `mma`.
const WALKS: [[usize; 4]; 3] = [[64, 8, 1, 8], [64, 8, 8, 1], [8, 64, 64, 1]];

impl Problem {
    /// The candidates for a GPU with this much L1, the best guess first. The tensor cores have no
    /// true f32.
    pub(super) fn gpu_launches(&self, architecture: u32, room: usize) -> Vec<ContractionLaunch> {
        let depth = room.min(RINGS_BYTES) / WARPS / self.block_bytes();
        let tensor_cores = self.format == Format::F64 && FP64_TENSOR_CORES.contains(&architecture);
        let ways = tensor_cores.then_some(Gpu::Mma).into_iter().chain([Gpu::Fma]);
        ways.filter(|_| self.blocks.are_cubes() && depth >= 2)
            .map(|gpu| ContractionLaunch { blocks: 1, depth, gpu: Some(gpu) })
            .collect()
    }

    pub(super) fn gpu_program(&self, gpu: Gpu, depth: usize) -> ProgramBuilder {
        let sizes = [self.blocks.lx, depth, (gpu == Gpu::Mma).into()];
        skeleton::program("contraction", "cuda-contraction", (self.format, sizes))
            .buffer(Buffer::tiles(0, WARPS * depth, self.format).page_bytes(self.block_bytes()))
            .kernel_define(Kernel::Compute, "REAL_TYPE", cpp_type(self.format))
            .kernel_define(Kernel::Compute, "PAIR_TYPE", format!("{}2", cpp_type(self.format)))
            .compile_args(Kernel::Compute, &*[&sizes, WALKS.as_flattened()].concat())
    }
}

#[cfg(test)]
mod tests {
    use std::array;

    use ndarray::{Array2, Array4};

    use super::{super::blocks::Blocks, *};
    use crate::ops::samples::small_integer;

    fn problem(lx: usize, format: Format) -> Problem {
        let d = Array2::from_shape_fn((lx, lx), |(i, l)| small_integer(i, l, 1).into());
        let blocks = Blocks { elements: (8 / lx).pow(3), lx };
        Problem { d, blocks, format }
    }

    /// `mma.m8n8k4` on each lane's registers, by the tables of the PTX manual.
    fn mma(sums: &mut [[f64; 2]; 32], a: [f64; 32], b: [f64; 32]) {
        let (mut left, mut right) = ([[0.0; 4]; 8], [[0.0; 8]; 4]);
        for lane in 0..32 {
            (left[lane >> 2][lane % 4], right[lane % 4][lane >> 2]) = (a[lane], b[lane]);
        }
        for (lane, sums) in sums.iter_mut().enumerate() {
            for (i, sum) in sums.iter_mut().enumerate() {
                let product = |k: usize| left[lane >> 2][k] * right[k][lane % 4 * 2 + i];
                *sum += (0..4).map(product).sum::<f64>();
            }
        }
    }

    /// Whether a cube is right when the lanes do as the kernel does, and its two steps take these
    /// halves of D's columns.
    fn is_right(lx: usize, axis: usize, halves: [usize; 2]) -> bool {
        let problem = problem(lx, Format::F64);
        let (blocks, table) = (problem.blocks, problem.table());
        let u = Array4::from_shape_fn([blocks.elements, lx, lx, lx], |(e, k, j, i)| {
            f64::from(small_integer(8 * e + k, 8 * j + i, 2))
        });
        let ([between, row, along, line], cube) = (WALKS[axis], blocks.pack(u.view()).unwrap());
        let mut v = Array2::from_elem(cube.dim(), f64::NAN);
        for (slab, element) in (0..8).flat_map(|slab| (0..8 / lx).map(move |e| (slab, e))) {
            let mut sums = [[0.0; 2]; 32];
            for (step, half) in halves.into_iter().enumerate().take(lx.div_ceil(4)) {
                let d = array::from_fn(|lane| match 4 * half + lane % 4 {
                    l if l < lx => table[[0, 8 * l + lane / 4]],
                    _ => 0.0,
                });
                let points = array::from_fn(|lane| match 4 * step + lane % 4 {
                    l if l < lx => {
                        cube[[0, slab * between + lane / 4 * line + (element * lx + l) * along]]
                    }
                    _ => 0.0,
                });
                if axis == 0 { mma(&mut sums, points, d) } else { mma(&mut sums, d, points) }
            }
            for (lane, i) in (0..32).flat_map(|lane| [(lane, 0), (lane, 1)]) {
                let (group, column) = (lane / 4, lane % 4 * 2 + i);
                if (if axis == 0 { column } else { group }) / lx == element {
                    v[[0, slab * between + group * row + column]] = sums[lane][i];
                }
            }
        }
        let expected = Array4::from_shape_fn(u.dim(), |(e, k, j, i)| {
            let term = |l| {
                let mut at = [e, k, j, i];
                problem.d[[std::mem::replace(&mut at[3 - axis], l), l]] * u[at]
            };
            (0..lx).map(term).sum::<f64>()
        });
        blocks.unpack(&v) == expected
    }

    #[test]
    fn the_lanes_contract_packed_cubes_along_each_axis_and_not_with_the_halves_swapped() {
        for (lx, axis) in (2..=8).flat_map(|lx| (0..3).map(move |axis| (lx, axis))) {
            assert!(is_right(lx, axis, [0, 1]), "LX {lx}, axis {axis}");
            assert!(!is_right(lx, axis, [1, 0]), "LX {lx}, axis {axis}");
        }
    }

    #[test]
    fn tensor_cores_are_offered_only_for_f64_and_only_where_they_have_it() {
        let names = |lx, format, architecture| -> Vec<_> {
            let launches = problem(lx, format).gpu_launches(architecture, 86 << 10);
            launches.iter().filter_map(|launch| launch.gpu.map(Gpu::name)).collect()
        };
        for architecture in [80, 90] {
            assert_eq!(names(8, Format::F64, architecture), ["mma", "fma"]);
            assert_eq!(names(8, Format::F32, architecture), ["fma"]);
            assert_eq!(names(9, Format::F64, architecture), [""; 0]);
        }
        for architecture in [86, 87, 89, 100, 120] {
            assert_eq!(names(8, Format::F64, architecture), ["fma"]);
        }
    }
}
