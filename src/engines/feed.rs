//! Runs a stream or a graph on the host. `device-kernels/runtime/engine.hpp` has the same semantics.

use std::{collections::VecDeque, ops::Range};

use bytemuck::Zeroable;

use super::{Image, Operand, Register, image::Slot};
use crate::{Error, Result, abi};

/// What the interpreter needs of a run.
pub(crate) trait Feeder {
    /// Submits the command of a task, with some arguments replaced and perhaps on other cores.
    /// False: there are no such cores.
    fn submit(
        &mut self,
        task: usize,
        args: &[(usize, u32)],
        cores: Option<Range<u64>>,
        label: u32,
    ) -> Result<bool>;

    /// Waits for a command to end, and returns its label and its result.
    fn retire(&mut self) -> Result<(u32, u32)>;

    /// Cycles since the start.
    fn now(&self) -> u64;

    /// Fails once the caller's timeout has run out.
    fn check_time(&self) -> Result<()>;
}

enum Stop {
    /// One of the ABI's reasons.
    Ended(u32),
    Run(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Run(error)
    }
}

struct Interpreter<'a, F> {
    image: &'a Image<'a>,
    feeder: &'a mut F,
    note: abi::Note,
    progress: Vec<u32>,
    pending: u32,
    /// A stream's latest command that asked for a result, until it has ended.
    awaited: Option<u32>,
    result: u32,
    ticks: u32,
}

/// Runs to the end, and returns what the dispatcher would have sent. `args` has one for each input.
pub(crate) fn feed(
    image: &Image<'_>,
    args: &[u32],
    feeder: &mut impl Feeder,
) -> Result<(abi::Note, Vec<u32>)> {
    let mut note = abi::Note { registers: image.header.registers, ..abi::Note::zeroed() };
    let inputs = (0..note.registers.len()).filter(|index| image.header.inputs >> index & 1 == 1);
    inputs.zip(args).for_each(|(index, &arg)| note.registers[index] = arg);
    let progress = Vec::new();
    let mut this = Interpreter {
        image,
        feeder,
        note,
        progress,
        pending: 0,
        awaited: None,
        result: 0,
        ticks: 0,
    };
    match if image.is_graph() { this.rounds() } else { this.execute(&image.operations) } {
        Ok(()) => {}
        Err(Stop::Ended(reason)) => this.note.reason = reason,
        Err(Stop::Run(error)) => return Err(error),
    }
    this.wait(0)?;
    Ok((this.note, this.progress))
}

impl<F: Feeder> Interpreter<'_, F> {
    fn register(&self, number: u32) -> Option<u32> {
        self.note.registers.get(number as usize).copied()
    }

    /// Comes before each step.
    fn tick(&mut self) -> Result<(), Stop> {
        let header = &self.image.header;
        let deadline = u64::from(header.deadline_high) << 32 | u64::from(header.deadline_low);
        if deadline != 0 && self.feeder.now() >= deadline {
            return Err(Stop::Ended(abi::REASON_DEADLINE));
        }
        self.ticks = self.ticks.wrapping_add(1);
        Ok(if self.ticks.is_multiple_of(1024) { self.feeder.check_time() } else { Ok(()) }?)
    }

    fn issue(&mut self, index: u32, label: u32) -> Result<(), Stop> {
        let Slot { task, result } = self.image.tasks[index as usize];
        let read = |Register(number)| self.note.registers[number as usize];
        let value = |operand| match operand {
            Operand::Register(register) => u64::from(read(register)),
            Operand::Constant(value) => value.into(),
        };
        let args: Vec<_> =
            task.registers.iter().map(|&(index, from)| (index, read(from))).collect();
        let cores = task.cores.map(|(first, count)| value(first)..value(first) + value(count));
        if !self.feeder.submit(index as usize, &args, cores, label)? {
            return Err(Stop::Ended(abi::REASON_GROUP));
        }
        self.pending += 1;
        self.note.commands = self.note.commands.wrapping_add(1);
        self.awaited = result.then_some(label).or(self.awaited);
        Ok(())
    }

    fn retire(&mut self) -> Result<(u32, u32)> {
        let (label, result) = self.feeder.retire()?;
        self.pending -= 1;
        if self.awaited == Some(label) {
            (self.awaited, self.result) = (None, result);
        }
        Ok((label, result))
    }

    fn wait(&mut self, pending: u32) -> Result<()> {
        while self.pending > pending {
            self.retire()?;
        }
        Ok(())
    }

    fn rounds(&mut self) -> Result<(), Stop> {
        let header = &self.image.header;
        loop {
            self.round()?;
            self.progress.extend(self.register(header.report));
            self.note.rounds += 1;
            let last = self.note.rounds >= header.max_rounds;
            if self.register(header.again).map_or(last, |again| again == 0) {
                return Ok(());
            } else if last {
                return Err(Stop::Ended(abi::REASON_ROUNDS));
            }
        }
    }

    fn round(&mut self) -> Result<(), Stop> {
        let Image { nodes, edges, operations, .. } = self.image;
        let mut waits: Vec<_> = nodes.iter().map(|node| node.predecessors).collect();
        let mut ready: VecDeque<_> =
            (0..nodes.len() as u32).filter(|&node| waits[node as usize] == 0).collect();
        loop {
            self.tick()?;
            let ended = if let Some(index) = ready.pop_front() {
                let node = &nodes[index as usize];
                self.note.node = index;
                if self.register(node.skip) != Some(0) {
                    if node.command != 0 {
                        self.issue(node.command - 1, index)?;
                        continue;
                    }
                    let first = node.first_operation as usize;
                    self.execute(&operations[first..first + node.operations as usize])?;
                }
                node
            } else if self.pending > 0 {
                let (index, result) = self.retire()?;
                let node = &nodes[index as usize];
                if let Some(register) = self.note.registers.get_mut(node.result as usize) {
                    *register = result;
                }
                node
            } else {
                return Ok(());
            };
            for &next in &edges[ended.first_edge as usize..][..ended.edges as usize] {
                waits[next as usize] -= 1;
                ready.extend((waits[next as usize] == 0).then_some(next));
            }
        }
    }

    fn execute(&mut self, operations: &[abi::Operation]) -> Result<(), Stop> {
        let mut steps = 0;
        self.note.operation = 0;
        while let Some(&abi::Operation { code, operand }) =
            operations.get(self.note.operation as usize)
        {
            self.tick()?;
            if steps == self.image.header.max_steps {
                return Err(Stop::Ended(abi::REASON_STEPS));
            }
            steps += 1;
            let registers = &self.note.registers;
            let a = registers[(code >> 12 & 15) as usize];
            let b =
                if code & abi::OP_REGISTER == 0 { operand } else { registers[operand as usize] };
            let opcode = code & (abi::OP_REGISTER - 1);
            let jump = match opcode {
                abi::OP_JMP => true,
                abi::OP_JLT => a < b,
                abi::OP_JEQ => a == b,
                abi::OP_JNZ => a != 0,
                abi::OP_SUBMIT => {
                    self.wait(abi::HOST_SLOTS - 1)?;
                    self.issue(b, self.note.commands).map(|()| false)?
                }
                abi::OP_WAIT => self.wait(b).map(|()| false)?,
                abi::OP_HALT => {
                    self.note.value = b;
                    break;
                }
                abi::OP_EVENT => {
                    self.progress.push(b);
                    false
                }
                _ => {
                    self.note.registers[(code >> 8 & 15) as usize] = self.compute(opcode, a, b)?;
                    false
                }
            };
            self.note.operation = if jump { code >> 16 } else { self.note.operation + 1 };
        }
        Ok(())
    }

    /// The operations that give a value.
    fn compute(&mut self, opcode: u32, a: u32, b: u32) -> Result<u32, Stop> {
        Ok(match opcode {
            abi::OP_ADD => a.wrapping_add(b),
            abi::OP_SUB => a.wrapping_sub(b),
            abi::OP_MUL => a.wrapping_mul(b),
            abi::OP_AND => a & b,
            abi::OP_SHR => a.checked_shr(b).unwrap_or(0),
            abi::OP_MOD => a.checked_rem(b).ok_or(Stop::Ended(abi::REASON_MODULO))?,
            abi::OP_LT => (a < b).into(),
            abi::OP_GE => (a >= b).into(),
            abi::OP_RAND => {
                let state = &mut self.note.registers[abi::RANDOM_REGISTER as usize];
                *state ^= *state << 13;
                *state ^= *state >> 17;
                *state ^= *state << 5;
                *state
            }
            abi::OP_RESULT => {
                while self.awaited.is_some() {
                    self.retire()?;
                }
                self.result
            }
            abi::OP_TIME => self.feeder.now() as u32,
            _ => b,
        })
    }
}
