//! A product as an op: which family of kernels can run it, and the command that they all take.

use komorebi_tile::TILE;

use super::{
    gpu,
    problem::{Blocking, Gpu, Problem},
    tensix_candidates, vectors,
};
use crate::{
    Arg, Command, Error, Format, ProgramBuilder, Result, Tensor,
    ops::{
        Candidate,
        checks::check_apart,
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
        let on_matrix_unit = suits(&on_matrix_unit(self, resources, Some(given.cores)))
            || on_matrix_unit(self, resources, None).contains(given);
        if !self.uses_vectors() {
            return on_matrix_unit.then(|| given.clone());
        }
        let mut own = vectors::candidates(self, resources, Some(given.cores));
        (on_matrix_unit || suits(&own)).then(|| own.pop())?
    }

    fn program(&self, resources: &Resources, launch: &Blocking, cores: usize) -> ProgramBuilder {
        match (launch.vector_depth, launch.gpu) {
            (Some(depth), _) => vectors::program(self, launch, depth),
            (_, Some(Gpu::Gemv(stages))) => gpu::gemv_program(self, launch, stages, cores),
            (_, Some(Gpu::Matmul(stages))) => gpu::matmul_program(self, launch, stages),
            _ => self.tensix_program(launch, cores, resources.grid_columns),
        }
    }
}

impl Planned<Problem> {
    /// The command for operands that have been checked. `batched` says which of A and B has a
    /// matrix for each of C's.
    pub fn multiply(
        &self,
        [a, b, c]: [&Tensor; 3],
        addend: &Tensor,
        batched: [bool; 2],
    ) -> Result<Command> {
        check_apart(c, &[a, b], "the output would be overwritten while it is read")?;
        let (problem, [m, k, n]) = (&self.op, self.op.stored_tiles());
        let (a_batch, b_batch) = (usize::from(batched[0]) * m * k, usize::from(batched[1]) * k * n);
        let mut args: Vec<Arg> = vec![a.into(), b.into(), c.into(), addend.into()];
        args.extend([a_batch, b_batch].map(Arg::from));
        for scalar in [problem.alpha, problem.beta] {
            let bits = scalar.to_bits();
            match problem.uses_vectors() {
                true => args.extend([bits as u32, (bits >> 32) as u32].map(Arg::from)),
                false => args.push((scalar as f32).into()),
            }
        }
        Ok(self.command(Command::new("matmul").args(args)))
    }
}
