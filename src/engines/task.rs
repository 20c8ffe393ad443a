//! A command of a stream or a graph, parts of which may come from registers.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};

use super::{Operand, Register};
use crate::{Command, Handler, values::cores::Cores};

/// A [`Command`] whose arguments and cores may be read from registers each time that it is issued.
/// A plain command converts to one. It keeps its tensors alive.
///
/// A tensor has no serde form, so a task that is to be saved takes its tensors from inputs.
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Debug)]
#[must_use]
pub struct Task {
    pub(crate) command: Command,
    /// The name of its program, if it was loaded from a serde form that gave one.
    pub(crate) program: Option<String>,
    pub(crate) registers: Vec<(usize, Register)>,
    pub(crate) cores: Option<(Operand, Operand)>,
}

impl Task {
    /// The command as it is.
    pub fn new(command: Command) -> Self {
        Self { command, program: None, registers: Vec::new(), cores: None }
    }

    /// Takes argument `index`, from 0 to 9, from a register.
    pub fn arg(mut self, index: usize, register: Register) -> Self {
        self.registers.push((index, register));
        self
    }

    /// Runs on `count` cores from `first`, in place of the command's own.
    pub fn cores(mut self, first: impl Into<Operand>, count: impl Into<Operand>) -> Self {
        self.command.queued = false;
        Self { cores: Some((first.into(), count.into())), ..self }
    }

    /// Runs on the first `count` neighbouring cores that are free; see [`Command::queued`].
    pub fn queued(self, count: impl Into<Operand>) -> Self {
        let mut task = self.cores(0, count);
        task.command.queued = true;
        task
    }
}

impl From<Command> for Task {
    fn from(command: Command) -> Self {
        Self::new(command)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Handler", rename_all = "snake_case")]
enum HandlerForm {
    Name(String),
    Number(u32),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    #[serde(with = "HandlerForm")]
    handler: Handler,
    program: Option<String>,
    /// The first and the count.
    cores: Option<(Operand, Operand)>,
    #[serde(default)]
    args: Vec<Operand>,
    #[serde(default)]
    queued: bool,
    #[serde(default)]
    exclusive: bool,
    #[serde(default)]
    result: bool,
}

impl Task {
    fn form(&self) -> Result<Form, &'static str> {
        let Self { command, .. } = self;
        if !command.after.is_empty() {
            return Err("it waits for a handle");
        }
        if !command.named.is_empty() {
            return Err("it has typed arguments, and only positional ones have a stored form");
        }
        let mut args: Vec<_> = command.args.iter().map(|arg| arg.number()).collect();
        for &(index, _) in &self.registers {
            if index >= crate::base::abi::COMMAND_ARGS {
                return Err("it has an argument past the tenth");
            }
            args.resize(args.len().max(index + 1), Some(0));
            args[index] = Some(0);
        }
        let word = |number: Option<u64>| {
            let number = number.ok_or("a tensor is among its arguments; take it from an input")?;
            number.try_into().map(Operand::Constant).map_err(|_| "an argument is over 32 bits")
        };
        let mut args = args.into_iter().map(word).collect::<Result<Vec<_>, _>>()?;
        self.registers.iter().for_each(|&(index, register)| args[index] = register.into());
        let constants = |Range { start, end }: Range<i64>| {
            let (first, end) = (u32::try_from(start).ok()?, u32::try_from(end).ok()?);
            Some((first.into(), end.checked_sub(first)?.into()))
        };
        let own = command.cores.as_ref().map(Cores::range).filter(|_| self.cores.is_none());
        let own = own.map(|range| constants(range).ok_or("its cores are no range")).transpose()?;
        Ok(Form {
            handler: command.handler.clone(),
            program: command
                .program
                .as_ref()
                .map(|own| own.name().to_owned())
                .or(self.program.clone()),
            cores: self.cores.or(own),
            args,
            queued: command.queued,
            exclusive: command.exclusive,
            result: command.result,
        })
    }
}

impl Serialize for Task {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refuse = |why| format!("command `{}` cannot be saved: {why}", self.command.handler);
        self.form().map_err(refuse).map_err(S::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Task {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Form { handler, program, cores, args, queued, exclusive, result } =
            Form::deserialize(deserializer)?;
        let mut words = vec![0; args.len()];
        let mut registers = Vec::new();
        for (index, arg) in args.into_iter().enumerate() {
            match arg {
                Operand::Register(register) => registers.push((index, register)),
                Operand::Constant(value) => words[index] = value,
            }
        }
        let mut command = Command::new(handler).args(words);
        (command.queued, command.exclusive, command.result) = (queued, exclusive, result);
        Ok(Self { command, program, registers, cores })
    }
}
