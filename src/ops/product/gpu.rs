//! The candidates that only a GPU has. Their kernels are `device-kernels/ops/cuda-gemv` and
//! `cuda-matmul`. None has run on a GPU, so their sizes and their order are reasoned, not measured.

use komorebi_tile::TILE;

use super::{
    capacity::{Capacity, Ring},
    operands::Operands,
    problem::{Blocking, Gpu, Problem},
};
use crate::{
    Buffer, Command, Format, Kernel, ProgramBuilder,
    ops::{Candidate, formats::element_bytes, resources::Resources, skeleton},
};

mod gemv_kernel {
    crate::handlers!("device-kernels/ops/cuda-gemv/handlers.h");
}

mod matmul_kernel {
    crate::handlers!("device-kernels/ops/cuda-matmul/handlers.h");
}

const WARPS: usize = 4;
/// 16 bytes for each lane of a warp.
const CHUNK_BYTES: usize = 512;
const TILE_BYTES: usize = 2048;
/// A ring of this size keeps enough loads in flight to use an SM's share of the bandwidth.
const GEMV_RING_BYTES: usize = 96 << 10;
const MAX_MATMUL_STAGES: usize = 5;
const MAX_RANKS: usize = 8;
/// With fewer tiles of k for each warp, a further rank costs more than it saves.
const SHORTEST_PART: usize = 2;

/// The best guess first.
pub fn candidates(
    problem: &Problem,
    resources: &Resources,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    let resources = &resources.on(cores.unwrap_or(resources.cores));
    let candidate = |(name, blocking)| {
        Candidate::new(
            name,
            cores.unwrap_or(shares(problem, &blocking).min(resources.cores)),
            blocking,
        )
    };
    blockings(problem, resources).into_iter().map(candidate).collect()
}

/// Each named blocking that fits the target, the best guess first.
fn blockings(problem: &Problem, resources: &Resources) -> Vec<(String, Blocking)> {
    let suits = [problem.left, problem.right] == [Format::Bf16; 2]
        && [Format::Bf16, Format::F32].contains(&problem.output)
        && !problem.tiles().contains(&0)
        && problem.count() > 0;
    let mut blockings: Vec<_> = match (problem.capacity, problem.strip) {
        (Some(Capacity::Gpu(ring)), _) => on_ring(problem, resources, &ring),
        (Some(_), _) => Vec::new(),
        _ if !suits || resources.cuda_architecture.is_none() => Vec::new(),
        (_, Some(_)) if problem.m <= TILE => {
            let both = |width| [false, true].map(|splits| gemv(problem, resources, width, splits));
            [2, 1].into_iter().flat_map(both).flatten().collect()
        }
        _ => {
            [[4, 4], [4, 2], [2, 2]].iter().filter_map(|&b| matmul(problem, resources, b)).collect()
        }
    };
    blockings.sort_by_key(|(_, blocking)| bytes_of_a_core(problem, blocking, resources.cores));
    blockings
}

/// The blockings for a program that exists.
fn on_ring(problem: &Problem, resources: &Resources, ring: &Ring) -> Vec<(String, Blocking)> {
    let gpu = if ring.is_gemv { Gpu::Gemv(ring.stages) } else { Gpu::Matmul(ring.stages) };
    let whole = cut(problem, ring.block, ring.step, gpu);
    let split = useful_ranks(problem, resources, &whole).min(ring.slots + 1);
    let splits = [1].into_iter().chain((split > 1).then_some(split));
    splits.map(|split| named(Blocking { split, ..whole })).collect()
}

fn named(blocking: Blocking) -> (String, Blocking) {
    let ([rows, columns], split) = (blocking.block, if blocking.split > 1 { "split-" } else { "" });
    (format!("mma-{split}{rows}x{columns}"), blocking)
}

/// How many cores can share each panel of a gemv.
fn useful_ranks(problem: &Problem, resources: &Resources, blocking: &Blocking) -> usize {
    let cores = resources.cores.checked_div(problem.panel_count(blocking)).unwrap_or(1);
    cores.min(problem.tiles()[1] / WARPS / SHORTEST_PART).min(MAX_RANKS)
}

/// The pieces of work that cores can take.
fn shares(problem: &Problem, blocking: &Blocking) -> usize {
    problem.panel_count(blocking) * blocking.split
}

/// What the busiest core reads, as an estimate of its time.
fn bytes_of_a_core(problem: &Problem, blocking: &Blocking, cores: usize) -> usize {
    /// As much as a core could read while sums go to a leader.
    const REDUCE_BYTES: usize = 64 << 10;
    let layer = blocking.block[0] * problem.bytes(Format::Bf16) + blocking.block[1] * TILE_BYTES;
    let reduce = if blocking.split > 1 { REDUCE_BYTES } else { 0 };
    let panel = problem.tiles()[1].div_ceil(blocking.split) * layer + reduce;
    shares(problem, blocking).div_ceil(cores) * panel
}

fn cut(problem: &Problem, block: [usize; 2], step: usize, gpu: Gpu) -> Blocking {
    let [m, _, n] = problem.tiles();
    let panels = [m.div_ceil(block[0]), n.div_ceil(block[1])];
    Blocking { gpu: Some(gpu), ..Blocking::plain(panels, block, step) }
}

fn mma_token_blocks(problem: &Problem) -> usize {
    problem.height().div_ceil(8) as usize
}

fn gemv_stage_bytes(problem: &Problem, width: usize) -> usize {
    WARPS * (width * TILE_BYTES + mma_token_blocks(problem) * CHUNK_BYTES)
}

fn sums_bytes(problem: &Problem, width: usize) -> usize {
    2 * width * mma_token_blocks(problem) * CHUNK_BYTES
}

fn gemv(
    problem: &Problem,
    resources: &Resources,
    width: usize,
    splits: bool,
) -> Option<(String, Blocking)> {
    let blocking = |stages| cut(problem, [1, width], 1, Gpu::Gemv(stages));
    let split = if splits { useful_ranks(problem, resources, &blocking(0)) } else { 1 };
    let exchanged = if splits { split * sums_bytes(problem, width) } else { 0 };
    let ring = resources.l1_bytes.checked_sub(exchanged)?.min(GEMV_RING_BYTES);
    let stages = ring / gemv_stage_bytes(problem, width);
    (stages >= 2 && width <= problem.tiles()[2] && (!splits || split > 1))
        .then(|| named(Blocking { split, ..blocking(stages) }))
}

fn matmul_stage_bytes([rows, columns]: [usize; 2], step: usize) -> usize {
    (rows + columns) * step * TILE_BYTES
}

fn matmul(
    problem: &Problem,
    resources: &Resources,
    block: [usize; 2],
) -> Option<(String, Blocking)> {
    let stages =
        |step| (resources.l1_bytes / matmul_stage_bytes(block, step)).min(MAX_MATMUL_STAGES);
    // The warps synchronise once a stage, so stages are long where enough of them fit.
    let step = if stages(2) >= 4 { 2 } else { 1 };
    let blocking = cut(problem, block, step, Gpu::Matmul(stages(step)));
    (stages(step) >= 2).then(|| named(blocking))
}

/// The ring of a blocking's program. A gemv's has slots for any split, if they fit beside it.
pub fn capacity(problem: &Problem, resources: &Resources, blocking: &Blocking, gpu: Gpu) -> Ring {
    let Blocking { block, step, split, .. } = *blocking;
    match gpu {
        Gpu::Matmul(stages) => Ring { is_gemv: false, block, step, stages, slots: 0 },
        Gpu::Gemv(stages) => {
            let ring = stages * gemv_stage_bytes(problem, block[1]);
            let all_fit = ring + MAX_RANKS * sums_bytes(problem, block[1]) <= resources.l1_bytes;
            let ranks = if all_fit { MAX_RANKS } else { split };
            Ring { is_gemv: true, block, step, stages, slots: ranks - 1 }
        }
    }
}

pub fn program(problem: &Problem, ring: &Ring) -> ProgramBuilder {
    let Ring { is_gemv, block, step, stages, slots } = *ring;
    let start = |folder, sizes: &[usize], stage_bytes: usize| {
        skeleton::program(problem.name, folder, (sizes, slots))
            .buffer(Buffer::tiles(0, stages * stage_bytes / TILE_BYTES, Format::Bf16))
            .compile_args(Kernel::Compute, sizes)
    };
    if !is_gemv {
        let sizes = [block, [step, stages], problem.transposes.map(usize::from)];
        return start("cuda-matmul", sizes.as_flattened(), matmul_stage_bytes(block, step));
    }
    let sums = |index, pages| {
        let bytes = sums_bytes(problem, block[1]);
        skeleton::buffer(pages, |pages| Buffer::tiles(index, pages, Format::F32).page_bytes(bytes))
    };
    let sizes = [block[1], mma_token_blocks(problem), stages];
    start("cuda-gemv", &sizes, gemv_stage_bytes(problem, block[1]))
        .buffer(sums(gemv_kernel::ARRIVALS, slots))
        .buffer(sums(gemv_kernel::SUMS, slots.min(1)))
}

pub fn command(
    problem: &Problem,
    (ring, blocking): (&Ring, &Blocking),
    Operands { a, b, c, addend, batch_pages: [a_batch, b_batch] }: Operands<'_>,
) -> Command {
    let word = |size: usize| size as u32;
    let [m, _, n] = problem.tiles().map(word);
    let (strip, adds_bias) = (word(problem.strip.unwrap_or(0)), problem.bias);
    let output_bytes = word(element_bytes(problem.output));
    if ring.is_gemv {
        return Command::from(gemv_kernel::Matmul {
            x: a,
            w: b,
            y: c,
            bias: addend,
            k: word(problem.k),
            n: word(problem.n),
            strip,
            height: problem.height(),
            output_bytes,
            panels: word(problem.panel_count(blocking)),
            across: word(blocking.panels[1]),
            split: word(blocking.split),
            arrival_slots: word(ring.slots),
            adds_bias,
        });
    }
    Command::from(matmul_kernel::Matmul {
        a,
        b,
        c,
        addend,
        product_factor: problem.alpha as f32,
        addend_factor: problem.beta as f32,
        batches: word(problem.count()),
        a_batch,
        b_batch,
        m,
        n,
        depth: word(problem.k),
        strip,
        output_bytes,
        adds: problem.beta != 0.0,
        adds_bias,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(cores: usize, kib: usize) -> Resources {
        Resources {
            cores,
            grid_columns: 13,
            l1_bytes: kib << 10,
            free_l1_bytes: kib << 10,
            dram_bytes: 4 << 30,
            vectors: true,
            packer_accumulates: true,
            cuda_architecture: Some(90),
            processor: komorebi_device::Processor::Gpu(90),
            target: crate::Target::Cuda,
        }
    }

    fn layer(tokens: usize, k: usize, n: usize) -> Problem {
        let height = tokens.min(TILE).next_power_of_two() as u32;
        Problem {
            heights: [height, 32, height],
            strip: Some(8),
            ..Problem::new("gemv", [tokens, k, n])
        }
    }

    #[test]
    fn large_products_fill_each_kind_of_gpu_and_have_32_kib_on_their_way() {
        let layers = [1, 8, 32, 33].map(|tokens| layer(tokens, 8192, 8192));
        let others = [layer(32, 8192, 512), Problem::new("matmul", [4096; 3])];
        for resources in &[gpu(130, 214), gpu(104, 150), gpu(80, 86)] {
            for problem in layers.iter().chain(&others) {
                let blocking = blockings(problem, resources)[0].1;
                let (stages, stage) = match blocking.gpu.unwrap() {
                    Gpu::Gemv(stages) => (stages, gemv_stage_bytes(problem, blocking.block[1])),
                    Gpu::Matmul(stages) => {
                        (stages, matmul_stage_bytes(blocking.block, blocking.step))
                    }
                };
                let sums =
                    if blocking.split > 1 { sums_bytes(problem, blocking.block[1]) } else { 0 };
                assert!(
                    stages * stage + blocking.split * sums <= resources.l1_bytes,
                    "{blocking:?}"
                );
                assert!((stages - 1) * stage >= 32 << 10, "{blocking:?}");
                assert!(2 * shares(problem, &blocking) > resources.cores, "{blocking:?}");
            }
        }
    }

    #[test]
    fn only_bf16_operands_on_a_gpu_get_the_tensor_core_candidates() {
        let (plain, gpu) = (Problem::new("matmul", [64; 3]), &gpu(130, 214));
        assert_eq!(blockings(&plain, gpu).len(), 3);
        assert_eq!(blockings(&plain, &Resources { cuda_architecture: None, ..*gpu }), []);
        assert_eq!(blockings(&Problem { left: Format::F32, ..plain.clone() }, gpu), []);
        assert_eq!(blockings(&Problem { right: Format::F32, ..plain }, gpu), []);
    }
}
