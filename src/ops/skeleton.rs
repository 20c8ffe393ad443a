//! What every op is built on. An op describes its problem with [`Op`], and its public type wraps a
//! [`Planned`], which holds the session, the chosen candidate and its program.

use std::{fmt::Debug, sync::Arc, time::Duration};

use super::{plan::Candidate, resources::Resources};
use crate::{Command, Error, Kernel, Kernels, Program, ProgramBuilder, Result, Session};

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

    /// The kernels, buffers and settings of a launch on `cores` cores.
    fn program(&self, resources: &Resources, launch: &Self::Launch, cores: usize)
    -> ProgramBuilder;
}

/// An op on a session, with one of its candidates chosen.
#[derive(Clone, Debug)]
pub struct Planned<O: Op> {
    pub session: Session,
    pub op: Arc<O>,
    pub candidate: Candidate<O::Launch>,
    pub program: Program,
    resources: Resources,
    given_cores: Option<usize>,
}

impl<O: Op + Clone> Planned<O> {
    /// Chooses the first candidate.
    pub fn new(session: &Session, op: O, given_cores: Option<usize>) -> Result<Self> {
        let resources = Resources::of(session);
        given_cores.map_or(Ok(()), |cores| check_cores(&resources, cores))?;
        let candidate = op.candidates(&resources, given_cores)?.swap_remove(0);
        let program = build(&op, &resources, &candidate)?;
        let (session, op) = (session.clone(), Arc::new(op));
        Ok(Self { session, op, candidate, program, resources, given_cores })
    }

    pub fn candidates(&self) -> Vec<Candidate<O::Launch>> {
        self.op.candidates(&self.resources, self.given_cores).unwrap_or_default()
    }

    pub fn with(&self, given: &Candidate<O::Launch>) -> Result<Self> {
        check_cores(&self.resources, given.cores)?;
        let listed = self.candidates().into_iter().find(|own| own == given);
        let candidate = listed.or_else(|| self.op.adopt(&self.resources, given)).ok_or_else(|| {
            let problem =
                "its launch data is for other shapes or another grid; take one of `candidates()`";
            Error::setting("the candidate", &given.name, problem)
        })?;
        let program = build(&*self.op, &self.resources, &candidate)?;
        Ok(Self { candidate, program, ..self.clone() })
    }

    /// An upper bound on the op's run time, on any target.
    pub fn timeout(&self) -> Duration {
        let operations = self.op.operations(&self.resources) as u64;
        Duration::from_secs(60) + Duration::from_micros(operations / 4)
    }

    /// Makes a command an exclusive one of this plan's program.
    pub fn command(&self, command: Command) -> Command {
        let mut command = command.program(&self.program).exclusive();
        command.patience = Some(self.timeout());
        command
    }
}

pub fn check_cores(resources: &Resources, cores: usize) -> Result<()> {
    if (1..=resources.cores).contains(&cores) {
        return Ok(());
    }
    Err(Error::setting("the number of cores", cores, format!("give 1 to {}", resources.cores)))
}

fn build<O: Op>(op: &O, resources: &Resources, way: &Candidate<O::Launch>) -> Result<Program> {
    op.program(resources, &way.launch, way.cores).cores(0..way.cores).build()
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

/// Starts a program whose three kernels all get the same `words`, and whose movers learn the size
/// of a tensor's pages only when they run.
pub fn program(name: &str, kernels: Kernels, words: &[usize]) -> ProgramBuilder {
    let program = Program::builder(name).kernels(kernels);
    let program = program.page_accessor(Kernel::Reader, 64).page_accessor(Kernel::Writer, 64);
    Kernel::ALL.into_iter().fold(program, |program, kernel| program.args(kernel, words))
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

        fn patience(&self) -> std::time::Duration {
            self.planned.timeout()
        }
    };
}
pub(super) use plan_methods;
