//! A product as an op: which family of kernels can run it, and its program and command in that family.

use komorebi_tile::TILE;

use super::{
    capacity::Capacity,
    gpu,
    operands::Operands,
    problem::{Blocking, Problem},
    tensix_candidates, vectors,
};
use crate::{
    Command, Error, Format, ProgramBuilder, Result, Tensor,
    ops::{
        Candidate,
        checks::{check_apart, tile_layout},
        output::Output,
        resources::Resources,
        skeleton::{Op, Planned},
    },
};

/// The candidates for the matrix unit: a GPU's own, and then those that every target can run.
fn on_matrix_unit(
    problem: &Problem,
    resources: &Resources,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    [gpu::candidates, tensix_candidates::all]
        .map(|family| family(problem, resources, cores))
        .concat()
}

impl Problem {
    /// What the program of a blocking has room for.
    fn capacity_for(&self, resources: &Resources, launch: &Blocking) -> Capacity {
        self.capacity.unwrap_or_else(|| match (launch.vector_depth, launch.gpu) {
            (Some(depth), _) => {
                Capacity::Vectors(vectors::capacity(self, resources, launch, depth))
            }
            (_, Some(kernel)) => Capacity::Gpu(gpu::capacity(self, resources, launch, kernel)),
            _ => Capacity::Tensix(self.tensix_capacity(resources, launch)),
        })
    }
}

impl Op for Problem {
    type Launch = Blocking;

    /// Stored tuning records are found only while this text stays the same.
    fn key(&self) -> String {
        let Self { name, batches, m, k, n, left, right, output, transposes, strip, bias, .. } =
            self;
        let (alpha, beta) = (self.alpha as f32, self.beta as f32);
        let arithmetic = match self.uses_vectors() {
            true => format!("heights: {:?}", self.heights),
            false => format!("fidelity: {:?}", self.fidelity.unwrap_or_default()),
        };
        format!(
            "Problem {{ name: {name:?}, batches: {batches:?}, m: {m}, k: {k}, n: {n}, height: {}, \
             left: {left:?}, right: {right:?}, output: {output:?}, {arithmetic}, \
             transposes: {transposes:?}, alpha: {alpha:?}, beta: {beta:?}, strip: {strip:?}, \
             bias: {bias} }}",
            self.height()
        )
    }

    fn operations(&self, _: &Resources) -> usize {
        // A product of tiles is far quicker than its multiply-adds would be one by one.
        let lengths = self.tiles().into_iter().chain([self.count()]);
        lengths.fold(TILE * TILE, |all, tiles| all.saturating_mul(tiles.max(1)))
    }

    fn output(&self) -> Output {
        let shape = self.batches.into_iter().chain([self.m, self.n]).collect();
        Output { shape, format: self.output, layout: tile_layout(self.height()), packing: None }
    }

    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<Blocking>>> {
        let Self { name, output, .. } = self;
        let list = match self.uses_vectors() {
            false => on_matrix_unit(self, resources, cores),
            true if resources.vectors => vectors::candidates(self, resources, cores),
            true => {
                let instead = if *output == Format::F32 { "" } else { "f32 operands and " };
                return Err(resources.unsupported(format!(
                    "a {name} in true {output}, since its matrix unit keeps 11 bits of each \
                     operand; accept that with {instead}`tf32()`, or in kmr with `--format tf32`"
                )));
            }
        };
        if !list.is_empty() {
            Ok(list)
        } else if self.capacity.is_some() {
            let Self { m, k, n, .. } = self;
            Err(Error::shape(format!(
                "this plan's program has no room for a {name} of {m} x {k} by {k} x {n}; make a \
                 plan of its own for that shape"
            )))
        } else if self.transposes[0] && !resources.packer_accumulates {
            Err(resources
                .unsupported("so long a k with A transposed; upload A's transposed view instead"))
        } else {
            Err(Error::shape(format!(
                "no way to run this {name} fits the {} bytes of L1 that are free; drop a sharded tensor",
                resources.l1_bytes
            )))
        }
    }

    /// A candidate for the matrix unit never lowers the precision of a product in true f32, which
    /// takes only its number of cores.
    fn adopt(
        &self,
        resources: &Resources,
        given: &Candidate<Blocking>,
    ) -> Option<Candidate<Blocking>> {
        let suits = |list: &[Candidate<Blocking>]| {
            list.iter().any(|blocking| blocking.launch == given.launch)
        };
        let is_offered = |resources: &Resources| {
            suits(&on_matrix_unit(self, resources, Some(given.cores)))
                || on_matrix_unit(self, resources, None).contains(given)
        };
        // A blocking that any size of L1 led to is also what its own size leads to.
        let own_size = given.launch.is_in_range().then(|| self.l1_bytes(&given.launch));
        let own_size = own_size.filter(|&bytes| bytes <= resources.l1_bytes);
        let on_matrix_unit = is_offered(resources)
            || own_size.is_some_and(|l1_bytes| is_offered(&Resources { l1_bytes, ..*resources }));
        if !self.uses_vectors() {
            return on_matrix_unit.then(|| given.clone());
        }
        let mut own = vectors::candidates(self, resources, Some(given.cores));
        (on_matrix_unit || suits(&own)).then(|| own.pop())?
    }

    fn program(&self, resources: &Resources, launch: &Blocking) -> ProgramBuilder {
        match self.capacity_for(resources, launch) {
            Capacity::Tensix(items) => self.tensix_program(&items),
            Capacity::Vectors(blocks) => vectors::program(self, &blocks),
            Capacity::Gpu(ring) => gpu::program(self, &ring),
        }
    }
}

impl Planned<Problem> {
    fn capacity(&self) -> Capacity {
        self.op.capacity_for(&self.resources, &self.candidate.launch)
    }

    /// The plan for a problem of the same formats and settings, on this plan's program.
    pub fn with_shape(&self, problem: Problem) -> Result<Self> {
        self.on_same_program(Problem { capacity: Some(self.capacity()), ..problem }.checked()?)
    }

    /// The command for operands that have been checked. `batched` says which of A and B has a
    /// matrix for each of C's.
    pub fn multiply(
        &self,
        [a, b, c]: [&Tensor; 3],
        addend: &Tensor,
        batched: [bool; 2],
    ) -> Result<Command> {
        check_apart(c, &[a, b], "the output would be overwritten while it is read")?;
        let (problem, launch) = (&*self.op, &self.candidate.launch);
        let [m, k, n] = problem.stored_tiles();
        let batch_pages = [usize::from(batched[0]) * m * k, usize::from(batched[1]) * k * n];
        let addend = if problem.beta == 0.0 { a } else { addend };
        let operands = Operands { a, b, c, addend, batch_pages: batch_pages.map(|it| it as u32) };
        Ok(self.command(match self.capacity() {
            Capacity::Tensix(items) => {
                problem.tensix_command(&self.resources, (&items, launch), operands)
            }
            Capacity::Vectors(blocks) => vectors::command(problem, (&blocks, launch), operands),
            Capacity::Gpu(ring) => gpu::command(problem, (&ring, launch), operands),
        }))
    }
}
