//! What every op is built on. An op describes its problem with [`Op`], and its public type wraps a
//! [`Planned`], which holds the session, the chosen candidate and its program.

use std::{fmt::Debug, sync::Arc, time::Duration};

use super::{output::Output, plan::Candidate, resources::Resources};
use crate::{Buffer, Command, Error, Kernels, Program, ProgramBuilder, Result, Session, Tensor};

/// The C++ of `device-kernels/ops`, which the build script embeds.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/ops.rs"));

/// An op's shapes, formats and settings, once they have been checked.
pub trait Op: Debug {
    /// What differs between its candidates, apart from the number of cores.
    type Launch: Clone + Debug + PartialEq;

    /// See [`Plan::key`](super::Plan::key).
    fn key(&self) -> String;

    /// An upper bound of its multiply-adds, from which its timeout follows.
    fn operations(&self, resources: &Resources) -> usize;

    /// The tensor that it writes.
    fn output(&self) -> Output;

    /// All ways to run it, the best guess first. With `cores` given they all have that many, idle
    /// or not. The error says why there is none.
    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<Self::Launch>>>;

    /// What to run for a candidate that is not on the plan's own list, such as a stored one.
    fn adopt(
        &self,
        resources: &Resources,
        candidate: &Candidate<Self::Launch>,
    ) -> Option<Candidate<Self::Launch>> {
        let offered = self.candidates(resources, Some(candidate.cores)).ok()?;
        offered.iter().any(|own| own.launch == candidate.launch).then(|| candidate.clone())
    }

    /// The kernels, buffers and settings of a launch, on any number of cores.
    fn program(&self, resources: &Resources, launch: &Self::Launch) -> ProgramBuilder;
}

/// An op on a session, with one of its candidates chosen.
#[derive(Clone, Debug)]
pub struct Planned<O: Op> {
    pub session: Session,
    pub op: Arc<O>,
    pub candidate: Candidate<O::Launch>,
    pub program: Program,
    pub resources: Resources,
    given_cores: Option<usize>,
}

impl<O: Op + Clone> Planned<O> {
    /// Chooses the first candidate.
    pub fn new(session: &Session, op: O, given_cores: Option<usize>) -> Result<Self> {
        let resources = Resources::of(session);
        given_cores.map_or(Ok(()), |cores| check_cores(&resources, cores))?;
        let (resources, mut candidates) = offers(&op, resources, given_cores)?;
        let candidate = candidates.swap_remove(0);
        let program = build(&op, &resources, &candidate)?;
        let (session, op) = (session.clone(), Arc::new(op));
        Ok(Self { session, op, candidate, program, resources, given_cores })
    }

    /// The plan for another op, all of whose candidates run on this plan's program.
    pub fn on_same_program(&self, op: O) -> Result<Self> {
        let given_cores = Some(self.candidate.cores);
        let candidate = op.candidates(&self.resources, given_cores)?.swap_remove(0);
        Ok(Self { op: Arc::new(op), candidate, given_cores, ..self.clone() })
    }

    pub fn candidates(&self) -> Vec<Candidate<O::Launch>> {
        self.op.candidates(&self.resources, self.given_cores).unwrap_or_default()
    }

    pub fn with(&self, given: &Candidate<O::Launch>) -> Result<Self> {
        check_cores(&self.resources, given.cores)?;
        let listed = self.candidates().into_iter().find(|own| own == given);
        // It may have been made when more of L1 was for buffers.
        let rooms = [self.resources, self.resources.for_itself(), self.resources.leaving(0)];
        let adopted = || rooms.iter().find_map(|resources| self.op.adopt(resources, given));
        let candidate = listed.or_else(adopted).ok_or_else(|| {
            let problem =
                "its launch data is for other shapes or another grid; take one of `candidates()`";
            Error::setting("the candidate", &given.name, problem)
        })?;
        let program = build(&*self.op, &self.resources, &candidate)?;
        Ok(Self { candidate, program, ..self.clone() })
    }

    /// Makes a tensor of zeros for the op to write.
    pub fn output(&self) -> Result<Tensor> {
        self.op.output().zeros(&self.session)
    }

    /// An upper bound on the op's run time, on any target.
    pub fn timeout(&self) -> Duration {
        timeout(self.op.operations(&self.resources))
    }

    /// Makes a command an exclusive one of this plan's program.
    pub fn command(&self, command: impl Into<Command>) -> Command {
        self::command(&self.program, command, self.timeout())
    }
}

/// An upper bound on the time of so many multiply-adds, on any target.
pub fn timeout(operations: usize) -> Duration {
    Duration::from_secs(60) + Duration::from_micros(operations as u64 / 4)
}

/// Makes a command an exclusive one of a program.
pub fn command(program: &Program, command: impl Into<Command>, patience: Duration) -> Command {
    let mut command = command.into().program(program).exclusive();
    command.patience = Some(patience);
    command
}

pub fn check_cores(resources: &Resources, cores: usize) -> Result<()> {
    if (1..=resources.cores).contains(&cores) {
        return Ok(());
    }
    Err(Error::setting("the number of cores", cores, format!("give 1 to {}", resources.cores)))
}

/// An op's candidates, and the resources that they are for. They leave L1 for other programs, unless
/// none would fit then.
pub fn offers<O: Op>(
    op: &O,
    resources: Resources,
    cores: Option<usize>,
) -> Result<(Resources, Vec<Candidate<O::Launch>>)> {
    let within = |resources| Ok((resources, op.candidates(&resources, cores)?));
    within(resources).or_else(|_| within(resources.for_itself()))
}

fn build<O: Op>(op: &O, resources: &Resources, way: &Candidate<O::Launch>) -> Result<Program> {
    op.program(resources, &way.launch).cores(0..way.cores).build()
}

/// The files of a folder of `device-kernels/ops`. They can include the shared ones as
/// `common/NAME`.
pub fn kernels(folder: &str) -> Kernels {
    let own = |&(path, text): &(&'static str, &'static str)| match path.split_once('/')? {
        ("common", _) => Some((path, text)),
        (first, name) => (first == folder).then_some((name, text)),
    };
    let files: Vec<_> = FILES.iter().filter_map(own).collect();
    Kernels::embedded(&format!("device-kernels/ops/{folder}"), &files)
}

/// Starts the program of a folder of `device-kernels/ops`. `key` must have all that decides the rest
/// of it, since one loaded program runs the commands of all that have the same.
pub fn program(name: &str, folder: &str, key: impl Debug) -> ProgramBuilder {
    Program::builder(name).kernels(kernels(folder)).key(format!("{name} of {folder}: {key:?}"))
}

/// A buffer of `pages` pages. With none it is declared all the same, in a few bytes, because some
/// targets compile the list of buffers into the kernels.
pub fn buffer(pages: usize, make: impl FnOnce(usize) -> Buffer) -> Buffer {
    if pages == 0 { make(1).page_bytes(64) } else { make(pages) }
}

/// The methods of [`Plan`](super::Plan) that are the same for every type with a field `planned`.
macro_rules! plan_methods {
    () => {
        fn session(&self) -> &$crate::Session {
            &self.planned.session
        }

        fn key(&self) -> String {
            $crate::ops::skeleton::Op::key(&*self.planned.op)
        }

        fn candidates(&self) -> Vec<$crate::ops::Candidate<Self::Launch>> {
            self.planned.candidates()
        }

        fn candidate(&self) -> &$crate::ops::Candidate<Self::Launch> {
            &self.planned.candidate
        }

        fn with(&self, candidate: &$crate::ops::Candidate<Self::Launch>) -> $crate::Result<Self> {
            let mut plan = self.clone();
            plan.planned = self.planned.with(candidate)?;
            Ok(plan)
        }

        fn program(&self) -> &$crate::Program {
            &self.planned.program
        }

        fn execute(
            &self,
            commands: impl IntoIterator<Item = $crate::Command>,
        ) -> $crate::Result<()> {
            self.planned.session.run_and_keep(
                &self.planned.program,
                commands,
                self.planned.timeout(),
            )
        }

        fn describe_output(&self) -> Option<$crate::ops::output::Output> {
            Some($crate::ops::skeleton::Op::output(&*self.planned.op))
        }

        fn patience(&self) -> std::time::Duration {
            self.planned.timeout()
        }
    };
}
pub(super) use plan_methods;
