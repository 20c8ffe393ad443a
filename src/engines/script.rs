//! Checking a stream or a graph against a run, before it is fed or uploaded.

use super::{Bytecode, Graph, Operand, Stream};
use crate::{
    Arg, Command, Error, Result, Run,
    base::{abi, text},
    values::{args, cores::Cores},
};

/// A stream or a graph. A reference to either converts to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each holds what it names")]
pub enum Script<'a> {
    Stream(&'a Stream),
    Graph(&'a Graph),
}

impl<'a> From<&'a Stream> for Script<'a> {
    fn from(stream: &'a Stream) -> Self {
        Self::Stream(stream)
    }
}

impl<'a> From<&'a Graph> for Script<'a> {
    fn from(graph: &'a Graph) -> Self {
        Self::Graph(graph)
    }
}

impl<'a> Script<'a> {
    pub(super) fn lower(self) -> Result<Bytecode<'a>> {
        match self {
            Self::Stream(stream) => stream.lower(),
            Self::Graph(graph) => graph.lower(),
        }
    }
}

/// A task that has been checked against a run.
pub(super) struct BoundTask {
    pub command: Command,
    pub template: abi::Command,
    /// The cores of its program.
    pub available: u64,
}

impl Run {
    pub(super) fn inputs(
        &self,
        what: &str,
        inputs: usize,
        args: &[Arg],
    ) -> Result<[u32; abi::COMMAND_ARGS]> {
        if args.len() != inputs {
            let (inputs, given) = (text::count(inputs, "input"), args.len());
            let problem = format!("it has {inputs} and is given {given}; give one word for each");
            return Err(Error::Script { what: what.into(), problem });
        }
        let mut words = [0; abi::COMMAND_ARGS];
        words[..inputs]
            .copy_from_slice(&args::words(args, inputs, &self.active.chip, &|| what.into())?);
        Ok(words)
    }

    pub(super) fn bind(&self, bytecode: &Bytecode<'_>) -> Result<Vec<BoundTask>> {
        let (loaded, mut bound) = (&self.active.loaded, Vec::new());
        for entry in &bytecode.tasks {
            let mut command = Command { result: entry.result, ..entry.task.command.clone() };
            if let Some(name) = &entry.task.program {
                let mut named =
                    loaded.launch.programs.iter().filter(|(program, _)| program.name() == name);
                let (Some((program, _)), None) = (named.next(), named.next()) else {
                    return Err(
                        bytecode.refuse(format!("it needs a run with one program `{name}`"))
                    );
                };
                command.program = Some(program.id.clone());
            }
            // Check the constant parts of the cores now, assuming a valid value for each register.
            let constant = |operand, otherwise| match operand {
                Operand::Constant(value) => i64::from(value),
                Operand::Register(_) => otherwise,
            };
            let (program, _) = loaded.find(&command)?;
            let available = loaded.launch.programs[program].1.len() as u64;
            if let Some((first, count)) = entry.task.cores {
                let first = constant(first, 0);
                let count = constant(count, (available as i64 - first).max(1));
                command.cores = Some(Cores::new(first..first + count));
            }
            let request = loaded.encode(&command, self.active.id)?.request;
            bound.push(BoundTask { command, template: entry.patch(request.command), available });
        }
        Ok(bound)
    }
}
