//! A problem with a candidate chosen: what matmul and gemv are both made of.

use super::{
    candidates, gpu,
    problem::{Blocking, Problem, Room},
    vectors,
};
use crate::{
    Arg, Capability, Command, Error, Format, Program, Result, Session, Target, Tensor,
    ops::{Candidate, check_cores, streaming},
};

#[derive(Clone, Debug)]
pub struct Product {
    pub session: Session,
    pub problem: Problem,
    pub candidate: Candidate<Blocking>,
    pub program: Program,
    room: Room,
    given_cores: Option<usize>,
}

impl Product {
    pub fn new(session: &Session, problem: Problem, given_cores: Option<usize>) -> Result<Self> {
        let problem = problem.checked()?;
        given_cores.map_or(Ok(()), |cores| check_cores(session, cores))?;
        let room = Room {
            cores: session.cores(),
            grid_columns: session.grid().columns as usize,
            l1_bytes: session.buffer_bytes(),
            emulated: session.target() == Target::Emulator,
            gpu: session.cuda_architecture().is_some(),
            packer_adds: session.supports(Capability::PackerAccumulation),
        };
        let unsupported =
            |what: &str| Error::Unsupported { target: session.target(), what: what.into() };
        if problem.uses_vectors() && !session.supports(Capability::Vectors) {
            let Problem { name, output, .. } = problem;
            let instead = if output == Format::F32 { "" } else { "f32 operands and " };
            return Err(unsupported(&format!(
                "a {name} in true {output}, since its matrix unit keeps 11 bits of each operand; \
                 accept that with {instead}`tf32()`, or in kmr with `--format tf32`"
            )));
        }
        if problem.height() < 32 && !session.supports(Capability::ShortTiles) {
            return Err(unsupported("a product of short tiles; use `Layout::Tile`"));
        }
        let Some(candidate) = all(session, &problem, room, given_cores).into_iter().next() else {
            if problem.transposes[0] && !room.packer_adds {
                return Err(unsupported(
                    "so long a k with A transposed; upload A's transposed view instead",
                ));
            }
            return Err(Error::shape(format!(
                "no way to run this {} fits the {} bytes of L1 that are free; drop a sharded tensor",
                problem.name, room.l1_bytes
            )));
        };
        let program = program(&problem, &candidate, room)?;
        Ok(Self { session: session.clone(), problem, candidate, program, room, given_cores })
    }

    pub fn candidates(&self) -> Vec<Candidate<Blocking>> {
        all(&self.session, &self.problem, self.room, self.given_cores)
    }

    pub fn with(&self, candidate: &Candidate<Blocking>) -> Result<Self> {
        check_cores(&self.session, candidate.cores)?;
        let candidate = self.suited(candidate).ok_or_else(|| {
            let problem =
                "its launch data is for other shapes or another grid; take one of `candidates()`";
            Error::setting("the candidate", &candidate.name, problem)
        })?;
        let program = program(&self.problem, &candidate, self.room)?;
        Ok(Self { candidate, program, ..self.clone() })
    }

    /// The candidate, if it suits this product. One for the matrix unit never lowers the precision
    /// of a product in true f32, which takes only its number of cores.
    fn suited(&self, candidate: &Candidate<Blocking>) -> Option<Candidate<Blocking>> {
        let Candidate { cores, launch, .. } = *candidate;
        let (problem, room) = (&self.problem, Room { cores, ..self.room });
        if self.candidates().contains(candidate) {
            return Some(candidate.clone());
        }
        let mut ways = candidates::blockings(problem, room);
        ways.extend(gpu::blockings(problem, room));
        let for_matrix_unit = ways.iter().any(|way| way.1 == launch);
        if !problem.uses_vectors() {
            return for_matrix_unit.then(|| candidate.clone());
        }
        let listed = || candidates::all(problem, self.room, self.given_cores).contains(candidate);
        let own = vectors::blocking(problem, room)?;
        (own == launch || for_matrix_unit || listed())
            .then(|| Candidate::new(vectors::NAME, cores, own))
    }

    /// The operands must have been checked. `batched` says which of A and B has a matrix for each
    /// of C's.
    pub fn command(
        &self,
        [a, b, c]: [&Tensor; 3],
        addend: &Tensor,
        batched: [bool; 2],
    ) -> Result<Command> {
        if c.pages() > 0 && [a, b].iter().any(|operand| operand.address() == c.address()) {
            return Err(Error::shape(
                "the output would be overwritten while it is read; give it a tensor of its own",
            ));
        }
        let (problem, [m, k, n]) = (&self.problem, self.problem.stored_tiles());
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
        Ok(Command::new("matmul").program(&self.program).args(args).exclusive())
    }
}

/// All candidates, the best guess first. With `cores` given they all have so many, idle or not.
fn all(
    session: &Session,
    problem: &Problem,
    room: Room,
    cores: Option<usize>,
) -> Vec<Candidate<Blocking>> {
    if !problem.uses_vectors() {
        return candidates::all(problem, room, cores);
    }
    let [m, _, n] = problem.tiles();
    let shares = problem.count() * m * n.div_ceil(problem.strip.unwrap_or(1));
    let counts = cores.map_or_else(|| streaming::core_counts(session, true, shares), |n| vec![n]);
    let on = |cores| {
        let launch = vectors::blocking(problem, Room { cores, ..room })?;
        Some(Candidate::new(vectors::NAME, cores, launch))
    };
    counts.into_iter().filter_map(on).collect()
}

fn program(problem: &Problem, candidate: &Candidate<Blocking>, room: Room) -> Result<Program> {
    let Candidate { ref launch, cores, .. } = *candidate;
    match (launch.vector_depth, launch.gpu) {
        (Some(depth), _) => vectors::program(problem, launch, depth, cores),
        (_, Some(kernel)) => gpu::program(problem, launch, kernel, cores),
        _ => problem.program(launch, cores, room.grid_columns),
    }
}
