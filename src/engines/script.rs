//! Checking a stream or a graph against a run, before it is fed or uploaded.

use super::{Bytecode, Graph, Operand, Stream};
use crate::{
    Arg, Command, Error, Result, Run,
    base::{abi, text},
    run::{Encoded, Loaded},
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
    /// Its request is the command as an upload has it.
    pub encoded: Encoded,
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

    /// Only in a `sequence` may commands have scalars among their arguments.
    pub(super) fn bind(&self, bytecode: &Bytecode<'_>, sequence: bool) -> Result<Vec<BoundTask>> {
        let (loaded, mut bound) = (&self.active.loaded, Vec::new());
        for entry in &bytecode.tasks {
            let mut command = entry.task.command.clone();
            command.result = entry.result;
            if let Some(name) = &entry.task.program {
                let mut named =
                    loaded.launch.programs.iter().filter(|(program, _)| program.name() == name);
                let (Some((program, _)), None) = (named.next(), named.next()) else {
                    return Err(
                        bytecode.refuse(format!("it needs a run with one program `{name}`"))
                    );
                };
                command.program = Some(program.clone());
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
            let encode = if sequence { Loaded::encode_step } else { Loaded::encode };
            let mut encoded = encode(loaded, &command, self.active.id)?;
            if !encoded.block.is_empty() && !entry.task.registers.is_empty() {
                return Err(bytecode.refuse(format!(
                    "command `{}` has typed arguments, and `Task::arg` sets positional ones; record \
                     a sequence, whose scalars can stand for any argument",
                    command.handler
                )));
            }
            encoded.request.command = entry.patch(encoded.request.command);
            bound.push(BoundTask { command, encoded, available });
        }
        Ok(bound)
    }
}
