//! A contraction's candidates, and the program of each.

use super::{
    gpu,
    problem::{ContractionLaunch, Problem},
};
use crate::{
    Buffer, Command, Kernel, Layout, ProgramBuilder, Result, Tensor,
    ops::{
        Candidate,
        formats::cpp_type,
        output::Output,
        resources::Resources,
        skeleton::{self, Op},
    },
};

mod kernel {
    crate::handlers!("device-kernels/ops/contraction/handlers.h");
}

/// The bytes that an item should have, the best guess first.
const ITEM_BYTES: [usize; 2] = [64 << 10, 16 << 10];

impl Problem {
    /// The command that sets `v` for each axis that is `wanted`.
    pub(super) fn command(
        &self,
        launch: ContractionLaunch,
        [u, table]: [&Tensor; 2],
        v: [&Tensor; 3],
        wanted: [bool; 3],
    ) -> Command {
        let [item_bytes, items, lx] =
            [self.item_bytes(launch), self.items(launch), self.blocks.lx].map(|size| size as u32);
        match launch.gpu {
            Some(_) => gpu::kernel::Contract { u, table, v, cubes: items, wanted }.into(),
            None => kernel::Contract { u, table, v, item_bytes, items, lx, wanted }.into(),
        }
    }

    fn launches(&self, resources: &Resources) -> Vec<ContractionLaunch> {
        let room = resources.l1_bytes.saturating_sub(self.table_points() * self.element_bytes());
        let on_gpu = |architecture| self.gpu_launches(architecture, room);
        let mut launches = resources.cuda_architecture.map_or_else(Vec::new, on_gpu);
        for bytes in ITEM_BYTES {
            let blocks = (bytes / self.block_bytes()).clamp(1, self.blocks.in_page());
            let mut launch = ContractionLaunch { blocks, depth: 0, gpu: None };
            launch.depth = (room / 2 / self.item_bytes(launch)).min(2);
            if launch.depth > 0 && !launches.contains(&launch) {
                launches.push(launch);
            }
        }
        launches
    }
}

impl Op for Problem {
    type Launch = ContractionLaunch;

    fn key(&self) -> String {
        let Self { blocks, format, .. } = self;
        format!("contraction of {} elements, LX = {}, {format}", blocks.elements, blocks.lx)
    }

    fn operations(&self, _: &Resources) -> usize {
        let [pages, points] = self.blocks.stored();
        pages.saturating_mul(points * 3 * self.blocks.lx)
    }

    fn output(&self) -> Output {
        let (shape, packing) = (self.blocks.stored().into(), Some(self.blocks.packing()));
        Output { shape, format: self.format, layout: Layout::Row, packing }
    }

    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<ContractionLaunch>>> {
        if !resources.vectors {
            return Err(resources.unsupported("a contraction, since it has no vectors"));
        }
        let mut candidates = Vec::new();
        for launch in self.launches(resources) {
            let name = match launch.gpu {
                Some(gpu) => gpu.name().into(),
                None if self.blocks.are_cubes() => format!("cubes-{}", launch.blocks),
                None => "general".into(),
            };
            let pieces = self.items(launch) / launch.gpu.map_or(1, |_| gpu::WARPS);
            let counts =
                cores.map_or_else(|| resources.vector_core_counts(pieces), |cores| vec![cores]);
            candidates.extend(counts.into_iter().map(|cores| Candidate::new(&name, cores, launch)));
        }
        if candidates.is_empty() {
            let (lx, format) = (self.blocks.lx, self.format);
            let what =
                format!("a contraction with LX = {lx} in {format}: two elements must fit in L1");
            return Err(resources.unsupported(what));
        }
        Ok(candidates)
    }

    fn program(&self, _: &Resources, &launch: &ContractionLaunch) -> ProgramBuilder {
        if let Some(gpu) = launch.gpu {
            return self.gpu_program(gpu, launch.depth);
        }
        let buffer =
            |index, pages, bytes| Buffer::tiles(index, pages, self.format).page_bytes(bytes);
        let fixed_lx = if self.blocks.are_cubes() { self.blocks.lx } else { 0 };
        skeleton::program("contraction", "contraction", (self.format, self.blocks.lx, launch))
            .vectors(true)
            .buffer(buffer(kernel::INPUT, launch.depth, self.item_bytes(launch)))
            .buffer(buffer(kernel::TABLE, 1, self.table_points() * self.element_bytes()))
            .buffer(buffer(kernel::OUTPUT, launch.depth, self.item_bytes(launch)))
            .kernel_define(Kernel::Compute, "REAL_TYPE", cpp_type(self.format))
            .compile_args(Kernel::Compute, [fixed_lx])
    }
}
