//! A checked stream or graph in the form of `km_script.h`. The host's interpreter and the
//! dispatcher both run this.

use std::{collections::HashMap, time::Duration};

use bytemuck::Zeroable;
use serde::{Deserialize, Serialize};

use super::{Code, Operand, Place, Register, Task, code::Op};
use crate::{
    Error, Result,
    base::{abi, text, time},
    run::Encoded,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum First {
    Input,
    Value(u32),
}

/// What streams and graphs both have.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Settings {
    name: String,
    registers: Vec<First>,
    pub seed: u32,
    pub step_limit: u32,
    pub deadline: Option<Duration>,
}

impl Settings {
    pub fn new(name: String, step_limit: u32) -> Self {
        Self { name, registers: Vec::new(), seed: 1, step_limit, deadline: None }
    }

    /// With no value, it is an input.
    pub fn register(&mut self, value: Option<u32>) -> Register {
        self.registers.push(value.map_or(First::Input, First::Value));
        Register(self.registers.len() as u32 - 1)
    }
}

/// The registers that a node uses, a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Access {
    pub reads: u32,
    pub writes: u32,
}

/// A task, and what a run needs to know besides.
#[derive(Debug)]
pub(super) struct TaskEntry<'a> {
    pub task: &'a Task,
    pub result: bool,
}

impl TaskEntry<'_> {
    /// Marks the parts of its encoded command that come from registers.
    pub fn patch(&self, command: abi::Command) -> abi::Command {
        let (mut args, mut group, mut sequence) = (command.args(), command.group, 0);
        for &(index, Register(register)) in &self.task.registers {
            args[index] = register;
            sequence |= 1 << index;
        }
        if let Some((first, count)) = self.task.cores {
            let mut half = |operand, bit| match operand {
                Operand::Constant(value) => value.min(0xFFFF),
                Operand::Register(Register(register)) => {
                    sequence |= bit;
                    register
                }
            };
            group = half(first, abi::TASK_FIRST) | half(count, abi::TASK_COUNT) << 16;
        }
        abi::Command { sequence, ..abi::Request::new(command.hdr, group, args).command }
    }
}

#[derive(Debug)]
pub(super) struct Bytecode<'a> {
    /// "graph `name`".
    pub what: String,
    pub header: abi::Script,
    pub tasks: Vec<TaskEntry<'a>>,
    pub(super) operations: Vec<abi::Operation>,
    pub(super) nodes: Vec<abi::Node>,
    pub(super) edges: Vec<u32>,
    /// What has been used since this was last cleared.
    pub(super) access: Access,
    registers: u32,
}

impl<'a> Bytecode<'a> {
    pub(super) fn new(magic: u32, settings: &Settings) -> Result<Self> {
        let kind = if magic == abi::SCRIPT_GRAPH { "graph" } else { "stream" };
        let deadline = settings.deadline.map_or(0, |deadline| time::cycles(deadline).max(1));
        let mut bytecode = Self {
            what: format!("{kind} `{}`", settings.name),
            header: abi::Script {
                magic,
                max_steps: settings.step_limit,
                deadline_low: deadline as u32,
                deadline_high: (deadline >> 32) as u32,
                ..abi::Script::zeroed()
            },
            tasks: Vec::new(),
            operations: Vec::new(),
            nodes: Vec::new(),
            edges: Vec::new(),
            access: Access::default(),
            registers: settings.registers.len() as u32,
        };
        bytecode.limit("registers", settings.registers.len(), abi::RANDOM_REGISTER as usize)?;
        for (index, first) in settings.registers.iter().enumerate() {
            match *first {
                First::Input => bytecode.header.inputs |= 1 << index,
                First::Value(value) => bytecode.header.registers[index] = value,
            }
        }
        bytecode.limit("inputs", bytecode.inputs(), abi::COMMAND_ARGS)?;
        if settings.seed == 0 {
            return Err(bytecode.refuse("with a seed of 0, `rand` gives only 0; choose another"));
        }
        bytecode.header.registers[abi::RANDOM_REGISTER as usize] = settings.seed;
        Ok(bytecode)
    }

    pub fn is_graph(&self) -> bool {
        self.header.magic == abi::SCRIPT_GRAPH
    }

    pub fn inputs(&self) -> usize {
        self.header.inputs.count_ones() as usize
    }

    /// The first values of its registers, and the constants of its operations.
    pub fn constants(&self) -> impl Iterator<Item = u32> {
        let operands = self.operations.iter().map(|operation| operation.operand);
        self.header.registers.into_iter().chain(operands)
    }

    pub fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::Script { what: self.what.clone(), problem: problem.into() }
    }

    pub(super) fn limit(&self, things: &str, given: usize, max: usize) -> Result<()> {
        if given <= max {
            return Ok(());
        }
        Err(self.refuse(format!("it has {given} {things}, and at most {max} fit; split it")))
    }

    fn number(&self, Register(number): Register) -> Result<u32> {
        if number < self.registers {
            return Ok(number);
        }
        let made = text::count(self.registers, "register");
        Err(self.refuse(format!("it uses register {number}, and has {made}; use only its own")))
    }

    fn read(&mut self, register: Register) -> Result<u32> {
        self.number(register).inspect(|number| self.access.reads |= 1 << number)
    }

    pub(super) fn write(&mut self, register: Register) -> Result<u32> {
        self.number(register).inspect(|number| self.access.writes |= 1 << number)
    }

    pub(super) fn optional(&mut self, register: Option<Register>) -> Result<u32> {
        register.map_or(Ok(abi::NO_REGISTER), |register| self.read(register))
    }

    /// The flag for an operation's code, and its operand word.
    fn operand(&mut self, operand: Operand) -> Result<(u32, u32)> {
        match operand {
            Operand::Register(register) => Ok((abi::OP_REGISTER, self.read(register)?)),
            Operand::Constant(value) => Ok((0, value)),
        }
    }

    /// Adds a task, and returns its index.
    pub(super) fn task(&mut self, task: &'a Task, result: bool) -> Result<u32> {
        let handler = &task.command.handler;
        if !task.command.after.is_empty() {
            return Err(self.refuse(format!(
                "command `{handler}` waits for a handle; give that to `Run::start_after`"
            )));
        }
        for &(index, register) in &task.registers {
            if index >= abi::COMMAND_ARGS {
                let problem =
                    format!("command `{handler}` has no argument {index}; they are 0 to 9");
                return Err(self.refuse(problem));
            }
            self.read(register)?;
        }
        for operand in task.cores.into_iter().flat_map(<[Operand; 2]>::from) {
            self.operand(operand)?;
        }
        self.tasks.push(TaskEntry { task, result: result || task.command.result });
        Ok(self.tasks.len() as u32 - 1)
    }

    /// Adds operations, whose jumps count from the first of them.
    pub(super) fn append(&mut self, code: &'a Code, max: usize) -> Result<()> {
        let mut places = HashMap::new();
        let mut length = 0;
        for op in &code.operations {
            let Op::Bind(Place(place)) = op else {
                length += 1;
                continue;
            };
            if places.insert(place, length as u32).is_some() {
                return Err(self.refuse("a place is bound twice; make another with `forward`"));
            }
        }
        self.limit("operations", self.operations.len() + length, max)?;
        let none = Operand::Constant(0);
        for op in &code.operations {
            let (opcode, to, a, b, place) = match *op {
                Op::Bind(_) => continue,
                Op::Set(to, b) => (abi::OP_SET, Some(to), None, b, None),
                Op::Add(to, a, b) => (abi::OP_ADD, Some(to), Some(a), b, None),
                Op::Sub(to, a, b) => (abi::OP_SUB, Some(to), Some(a), b, None),
                Op::Mul(to, a, b) => (abi::OP_MUL, Some(to), Some(a), b, None),
                Op::And(to, a, b) => (abi::OP_AND, Some(to), Some(a), b, None),
                Op::Shr(to, a, b) => (abi::OP_SHR, Some(to), Some(a), b, None),
                Op::Rem(to, a, b) => (abi::OP_MOD, Some(to), Some(a), b, None),
                Op::Lt(to, a, b) => (abi::OP_LT, Some(to), Some(a), b, None),
                Op::Ge(to, a, b) => (abi::OP_GE, Some(to), Some(a), b, None),
                Op::Rand(to) => (abi::OP_RAND, Some(to), None, none, None),
                Op::Jmp(place) => (abi::OP_JMP, None, None, none, Some(place)),
                Op::Jlt(a, b, place) => (abi::OP_JLT, None, Some(a), b, Some(place)),
                Op::Jeq(a, b, place) => (abi::OP_JEQ, None, Some(a), b, Some(place)),
                Op::Jnz(a, place) => (abi::OP_JNZ, None, Some(a), none, Some(place)),
                Op::Submit(ref task) => {
                    (abi::OP_SUBMIT, None, None, self.task(task, false)?.into(), None)
                }
                Op::Wait(b) => (abi::OP_WAIT, None, None, b, None),
                Op::Halt(b) => (abi::OP_HALT, None, None, b, None),
                Op::Result(to) => (abi::OP_RESULT, Some(to), None, none, None),
                Op::Event(b) => (abi::OP_EVENT, None, None, b, None),
                Op::Time(to) => (abi::OP_TIME, Some(to), None, none, None),
            };
            if self.is_graph() && opcode > abi::OP_JNZ {
                return Err(self.refuse("a node has an operation that only a stream can have"));
            }
            self.access.writes |= u32::from(opcode == abi::OP_RAND) << abi::RANDOM_REGISTER;
            let unbound = "it jumps to a place that is never bound; `bind` each from `forward`";
            let target = place.map_or(Some(&0), |Place(place)| places.get(&place));
            let target = *target.ok_or_else(|| self.refuse(unbound))?;
            let to = to.map_or(Ok(0), |to| self.write(to))?;
            let a = a.map_or(Ok(0), |a| self.read(a))?;
            let (flag, operand) = self.operand(b)?;
            let code = opcode | flag | to << 8 | a << 12 | target << 16;
            self.operations.push(abi::Operation { code, operand });
        }
        Ok(())
    }

    /// The upload, given the command of each task.
    pub fn bytes<'e>(&self, tasks: impl Iterator<Item = &'e Encoded>) -> Vec<u8> {
        let (mut commands, mut blocks, mut patches) = (Vec::new(), Vec::new(), Vec::<u32>::new());
        for Encoded { request, block, patches: own, .. } in tasks {
            let (land1, land2) = (blocks.len() as u32, block.len() as u32);
            let land3 = (patches.len() | own.len() << 16) as u32;
            commands.push(abi::Command { land1, land2, land3, ..request.command });
            blocks.extend(block);
            patches.extend(own);
        }
        let header = abi::Script {
            commands: commands.len() as u32,
            block_bytes: blocks.len() as u32,
            operations: self.operations.len() as u32,
            nodes: self.nodes.len() as u32,
            edges: self.edges.len() as u32,
            patches: patches.len() as u32,
            ..self.header
        };
        let parts: [&[u8]; 7] = [
            bytemuck::bytes_of(&header),
            bytemuck::cast_slice(&commands),
            &blocks,
            bytemuck::cast_slice(&self.operations),
            bytemuck::cast_slice(&self.nodes),
            bytemuck::cast_slice(&self.edges),
            bytemuck::cast_slice(&patches),
        ];
        let mut bytes = parts.concat();
        bytes.resize((bytes.len() + 8 * self.nodes.len()).next_multiple_of(64), 0);
        bytes
    }
}
