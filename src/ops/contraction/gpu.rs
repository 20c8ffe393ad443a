//! The candidates that only a GPU has, whose kernels are `device-kernels/ops/cuda-contraction` and
//! `cuda-helmholtz`. None has run on a GPU, so their sizes and their order are reasoned, not measured.

use super::{
    launch::CUBE,
    problem::{ContractionLaunch, Gpu, Kind, Problem},
};
use crate::{
    Format,
    ops::{field::Buffers, resources::Resources},
};

pub(super) mod kernel {
    crate::handlers!("device-kernels/ops/cuda-contraction/handlers.h");
}

pub(super) mod helmholtz_kernel {
    crate::handlers!("device-kernels/ops/cuda-helmholtz/handlers.h");
}

/// The buffers of `common/gpu.hpp` and `common/gpu_elements.hpp`.
const RING: u32 = 0;
const TABLES: u32 = 1;
const WARPS: usize = 4;
/// The A100 and the H100. Others that know the instruction run it no faster than FMA, or are not
/// known to.
const FP64_TENSOR_CORES: [u32; 2] = [80, 90];
/// Rings of this size keep enough loads in flight to use an SM's share of the bandwidth.
const RINGS_BYTES: usize = 64 << 10;

impl Problem {
    /// How many blocks a core works on at once.
    pub(super) fn teams(&self) -> usize {
        if self.kind == Kind::Helmholtz { 1 } else { WARPS }
    }

    /// The candidates for a GPU, the best guess first. The tensor cores have no true f32.
    pub(super) fn gpu_launches(&self, resources: &Resources) -> Vec<ContractionLaunch> {
        let Some(architecture) = resources.cuda_architecture else { return Vec::new() };
        let depth = match self.kind {
            // Most of what it reads is G, which does not go through the ring.
            Kind::Helmholtz => 2,
            Kind::Contraction { .. } => (RINGS_BYTES / WARPS / self.space.block_bytes()).max(2),
        };
        let tensor_cores = self.space.format == Format::F64
            && self.lx() <= CUBE
            && FP64_TENSOR_CORES.contains(&architecture);
        let ways = tensor_cores.then_some(Gpu::Mma).into_iter().chain([Gpu::Fma]);
        let launches = ways.map(|gpu| ContractionLaunch { blocks: 1, depth, gpu: Some(gpu) });
        launches.filter(|&launch| self.fits(resources, launch)).collect()
    }

    pub(super) fn gpu_buffers(&self, depth: usize) -> Buffers {
        let scratch =
            if self.kind == Kind::Helmholtz { helmholtz_kernel::SCRATCH_BLOCKS } else { 0 };
        let blocks = self.teams() * depth + scratch as usize;
        vec![(RING, blocks, self.space.block_bytes()), (TABLES, 1, self.table_bytes())]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::Session;

    /// The GPU's own candidates, with the least L1 that a GPU has.
    fn names(kind: Kind, lx: usize, format: Format, architecture: u32) -> Vec<&'static str> {
        let mut resources = Resources::of(&Session::open().unwrap());
        (resources.cuda_architecture, resources.free_l1_bytes) = (Some(architecture), 84 << 10);
        let mut problem = Problem::new(kind, Array2::<f64>::eye(lx).view(), 100);
        problem.space.format = format;
        let launches = problem.gpu_launches(&resources.for_itself());
        launches.iter().filter_map(|launch| launch.gpu.map(Gpu::name)).collect()
    }

    #[test]
    fn tensor_cores_are_offered_only_for_f64_and_only_where_they_have_it() {
        for kind in [Kind::Contraction { accumulates: false }, Kind::Helmholtz] {
            for architecture in [80, 90] {
                assert_eq!(names(kind, 8, Format::F64, architecture), ["mma", "fma"]);
                assert_eq!(names(kind, 8, Format::F32, architecture), ["fma"]);
                assert_eq!(names(kind, 9, Format::F64, architecture), ["fma"]);
            }
            for architecture in [86, 87, 89, 100, 120] {
                assert_eq!(names(kind, 8, Format::F64, architecture), ["fma"]);
            }
        }
    }

    #[test]
    fn every_gpu_has_a_helmholtz_operator_up_to_lx_12() {
        assert_eq!(names(Kind::Helmholtz, 12, Format::F64, 86), ["fma"]);
    }
}
