//! The candidates of a contraction and of a Helmholtz operator, and the program of each.

use super::problem::{ContractionLaunch, Kind, Problem};
use crate::{
    Kernel, ProgramBuilder, Result,
    ops::{
        Candidate,
        field::{Buffers, fit},
        output::Output,
        resources::Resources,
        skeleton::{self, Op},
    },
};

pub(super) mod kernel {
    crate::handlers!("device-kernels/ops/contraction/handlers.h");
}

pub(super) mod helmholtz_kernel {
    crate::handlers!("device-kernels/ops/helmholtz/handlers.h");
}

/// The bytes that an item should have, the best guess first.
const ITEM_BYTES: [usize; 2] = [64 << 10, 16 << 10];
/// Up to this LX a block is as large as a cube of 8 x 8 x 8, which names its candidates.
pub(super) const CUBE: usize = 8;
/// The Helmholtz kernel keeps two elements on its stack.
const MAX_HELMHOLTZ_LX: usize = 16;

impl Problem {
    fn buffers(&self, launch: ContractionLaunch) -> Buffers {
        let (depth, item, table) = (launch.depth, self.item_bytes(launch), self.table_bytes());
        match self.kind {
            _ if launch.gpu.is_some() => self.gpu_buffers(depth),
            Kind::Contraction { accumulates } => vec![
                (kernel::INPUT, depth, item),
                (kernel::TABLE, 1, table),
                (kernel::BEFORE, if accumulates { depth } else { 0 }, item),
                (kernel::OUTPUT, depth, item),
            ],
            Kind::Helmholtz => vec![
                (helmholtz_kernel::INPUT, depth, item),
                (helmholtz_kernel::TABLES, 1, table),
                (helmholtz_kernel::FACTORS, depth.saturating_mul(6), item),
                (helmholtz_kernel::MASS, depth, item),
                (helmholtz_kernel::OUTPUT, depth, item),
            ],
        }
    }

    pub(super) fn fits(&self, resources: &Resources, launch: ContractionLaunch) -> bool {
        fit(&self.buffers(launch), resources)
    }

    /// The candidates that every target with vectors has.
    fn portable_launches(&self, resources: &Resources) -> Vec<ContractionLaunch> {
        let (most, mut launches) = (self.space.layout.most_in_row(), Vec::new());
        for bytes in ITEM_BYTES {
            let wanted = (bytes / self.space.block_bytes()).clamp(1, most).ilog2();
            let sizes = (0..=wanted).rev().map(|power| (1 << power, 2)).chain([(1, 1)]);
            let mut all =
                sizes.map(|(blocks, depth)| ContractionLaunch { blocks, depth, gpu: None });
            launches.extend(all.find(|&launch| self.fits(resources, launch)));
        }
        launches.dedup_by_key(|launch| self.name(*launch));
        launches
    }

    fn name(&self, launch: ContractionLaunch) -> String {
        match launch.gpu {
            Some(gpu) => gpu.name().into(),
            None if self.lx() <= CUBE => format!("cubes-{}", launch.blocks),
            None => "general".into(),
        }
    }
}

impl Op for Problem {
    type Launch = ContractionLaunch;

    fn key(&self) -> String {
        let (layout, format) = (self.space.layout, self.space.format);
        let (name, adds) = (self.kind.name(), if self.accumulates() { ", added" } else { "" });
        format!("{name} of {} elements, LX = {}, {format}{adds}", layout.elements, layout.lx)
    }

    fn operations(&self, _: &Resources) -> usize {
        self.space.layout.shape().into_iter().fold(8 * self.lx(), usize::saturating_mul)
    }

    fn output(&self) -> Output {
        self.space.output()
    }

    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<ContractionLaunch>>> {
        let (noun, lx, format) = (self.kind.noun(), self.lx(), self.space.format);
        if !resources.vectors {
            return Err(resources.unsupported(format!("{noun}, since it has no vectors")));
        } else if self.kind == Kind::Helmholtz && lx > MAX_HELMHOLTZ_LX {
            return Err(resources.unsupported(format!(
                "{noun} with LX = {lx}: it takes up to {MAX_HELMHOLTZ_LX}, and `Contraction` more"
            )));
        }
        let mut candidates = Vec::new();
        for launch in [self.gpu_launches(resources), self.portable_launches(resources)].concat() {
            let pieces = self.items(launch) / launch.gpu.map_or(1, |_| self.teams());
            let counts =
                cores.map_or_else(|| resources.vector_core_counts(pieces), |cores| vec![cores]);
            let named = |cores| Candidate::new(self.name(launch), cores, launch);
            candidates.extend(counts.into_iter().map(named));
        }
        if candidates.is_empty() {
            let what = format!("{noun} with LX = {lx} in {format}: its elements do not fit in L1");
            return Err(resources.unsupported(what));
        }
        Ok(candidates)
    }

    /// Any sizes that fit will do, for a kernel that is on offer.
    fn adopt(
        &self,
        resources: &Resources,
        candidate: &Candidate<ContractionLaunch>,
    ) -> Option<Candidate<ContractionLaunch>> {
        let launch @ ContractionLaunch { blocks, depth, gpu } = candidate.launch;
        let offered = self.candidates(resources, Some(candidate.cores)).ok()?;
        let has_sizes = match gpu {
            Some(_) => blocks == 1 && (2..=1024).contains(&depth),
            None => {
                blocks.is_power_of_two() && blocks <= self.space.layout.most_in_row() && depth > 0
            }
        };
        let has_kernel = offered.iter().any(|own| own.launch.gpu == gpu);
        (has_sizes && has_kernel && self.fits(resources, launch)).then(|| candidate.clone())
    }

    fn program(&self, _: &Resources, &launch: &ContractionLaunch) -> ProgramBuilder {
        let (space, name, buffers) = (self.space, self.kind.name(), self.buffers(launch));
        let mut sizes = vec![self.lx(), space.layout.in_block(), space.layout.block_points()];
        let folder = if let Some(gpu) = launch.gpu {
            sizes.extend([launch.depth, gpu as usize]);
            format!("cuda-{name}")
        } else {
            sizes.push(self.accumulates().into());
            name.into()
        };
        let program = skeleton::program(name, &folder, (space.format, &sizes, &buffers))
            .vectors(launch.gpu.is_none())
            .compile_args(Kernel::Compute, &*sizes);
        space.with_buffers(program, &buffers)
    }
}
