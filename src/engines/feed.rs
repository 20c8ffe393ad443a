//! Runs a stream or a graph on the host. `device-kernels/runtime/engine.hpp` has the same semantics.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use bytemuck::Zeroable;
use komorebi_device::Code;

use super::{Bytecode, Operand, Outcome, Register, Script, bytecode::TaskEntry, script::BoundTask};
use crate::{
    Error, Handle, IntoArgs, Report, Result, Run,
    base::{abi, time},
    chip::Timer,
    run::{Ending, Goal},
    values::cores::Cores,
};

/// Why the interpreter stopped early.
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

struct Interpreter<'a> {
    run: &'a Run,
    bytecode: &'a Bytecode<'a>,
    tasks: Vec<BoundTask>,
    timer: Timer,
    /// When it began, on the host's clock and on the modelled one.
    start: (Instant, Option<u64>),
    /// Its state, in the form in which the dispatcher would report it.
    note: abi::Note,
    progress: Vec<u32>,
    /// The commands that have not ended, each with a label: its node, or its number in a stream.
    pending: BTreeMap<Handle, u32>,
    /// The label of a stream's latest command that asked for a result, until it has ended.
    awaited: Option<u32>,
    result: u32,
    ticks: u32,
}

impl Run {
    /// Runs a stream or a graph from the host, which submits each command and waits for it. `args`
    /// has one value for each input.
    ///
    /// # Errors
    /// [`Error::ScriptFailed`] if it ends early. After [`Error::Timeout`] it is abandoned, and the
    /// commands that it has submitted go on.
    pub fn feed<'a>(
        &self,
        script: impl Into<Script<'a>>,
        args: impl IntoArgs,
        timeout: Duration,
    ) -> Result<Outcome> {
        let _span = tracing::debug_span!("feed").entered();
        let (bytecode, args) = (script.into().lower()?, args.into_args());
        let (header, tasks) = (&bytecode.header, self.bind(&bytecode, false)?);
        let values = self.inputs(&bytecode.what, bytecode.inputs(), &args)?;
        let mut note = abi::Note { registers: header.registers, ..abi::Note::zeroed() };
        let inputs = (0..note.registers.len()).filter(|index| header.inputs >> index & 1 == 1);
        inputs.zip(values).for_each(|(index, value)| note.registers[index] = value);
        let (timer, chip) = (self.active.timer(timeout), &self.active.chip);
        let (progress, pending, awaited, result, ticks) = Default::default();
        let (run, bytecode, start) = (self, &bytecode, (Instant::now(), chip.clock()));
        Interpreter {
            run,
            bytecode,
            tasks,
            timer,
            start,
            note,
            progress,
            pending,
            awaited,
            result,
            ticks,
        }
        .finish()
    }
}

impl Interpreter<'_> {
    /// Runs the script to its end, and waits for its commands.
    fn finish(mut self) -> Result<Outcome> {
        let (bytecode, graph) = (self.bytecode, self.bytecode.is_graph());
        match if graph { self.rounds() } else { self.execute(&bytecode.operations) } {
            Ok(()) => {}
            Err(Stop::Ended(reason)) => self.note.reason = reason,
            Err(Stop::Run(error)) => return Err(error),
        }
        self.wait(0)?;
        let active = &self.run.active;
        let elapsed = active.chip.elapsed(self.now(), active.loaded.launch.is_unmodelled());
        let ending = Ending::new(&bytecode.what, graph, self.note, self.progress, elapsed);
        ending.check().map(|()| Outcome::new(&ending))
    }

    /// Cycles since the start.
    fn now(&self) -> u64 {
        match self.run.active.chip.clock().zip(self.start.1) {
            Some((now, start)) => now.saturating_sub(start),
            None => time::cycles(self.start.0.elapsed()),
        }
    }

    fn register(&self, number: u32) -> Option<u32> {
        self.note.registers.get(number as usize).copied()
    }

    /// Checks the script's deadline before each step, and the caller's timeout every so often.
    fn tick(&mut self) -> Result<(), Stop> {
        let header = &self.bytecode.header;
        let deadline = u64::from(header.deadline_high) << 32 | u64::from(header.deadline_low);
        if deadline != 0 && self.now() >= deadline {
            return Err(Stop::Ended(abi::REASON_DEADLINE));
        }
        self.ticks = self.ticks.wrapping_add(1);
        if !self.ticks.is_multiple_of(1024) || !self.timer.expired(&self.run.active.chip) {
            return Ok(());
        }
        let title = format!("{} has not ended after {:?}", self.bytecode.what, self.timer.timeout);
        let mut report = Report::new(Code::Timeout, title);
        report.help = Some("look for a loop that never ends, or give a longer `timeout`".into());
        self.run.active.has_timed_out.store(true, Relaxed);
        Err(Error::Timeout(report.into()).into())
    }

    fn issue(&mut self, index: u32, label: u32) -> Result<(), Stop> {
        let TaskEntry { task, result } = self.bytecode.tasks[index as usize];
        let read = |Register(number)| self.note.registers[number as usize];
        let value = |operand| match operand {
            Operand::Register(register) => u64::from(read(register)),
            Operand::Constant(value) => value.into(),
        };
        let BoundTask { command, available, .. } = &self.tasks[index as usize];
        let mut command = command.clone();
        if let Some((first, count)) = task.cores {
            let cores = value(first)..value(first) + value(count);
            if cores.is_empty() || cores.end > *available {
                return Err(Stop::Ended(abi::REASON_GROUP));
            }
            command.cores = Some(Cores::new(cores));
        }
        if !task.registers.is_empty() {
            command.args.resize(abi::COMMAND_ARGS, 0.into());
        }
        task.registers.iter().for_each(|&(index, from)| command.args[index] = read(from).into());
        self.pending.insert(self.run.submit(command)?, label);
        self.note.commands = self.note.commands.wrapping_add(1);
        self.awaited = result.then_some(label).or(self.awaited);
        Ok(())
    }

    /// Waits for any command to end, and returns its label and its result.
    fn retire(&mut self) -> Result<(u32, u32)> {
        let oldest = self.pending.keys().next().copied();
        let event = self.run.active.wait(&self.timer, oldest, |queue| {
            let event = self.pending.keys().find_map(|&handle| queue.claim(handle).transpose());
            Ok(event.transpose()?.map_or(Goal::Needs(1), Goal::Met))
        })?;
        let label = self.pending.remove(&event.handle).unwrap_or_default();
        let result = event.result.unwrap_or(0);
        if self.awaited == Some(label) {
            (self.awaited, self.result) = (None, result);
        }
        Ok((label, result))
    }

    fn wait(&mut self, pending: u32) -> Result<()> {
        while self.pending.len() > pending as usize {
            self.retire()?;
        }
        Ok(())
    }

    fn rounds(&mut self) -> Result<(), Stop> {
        let header = &self.bytecode.header;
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
        let Bytecode { nodes, edges, operations, .. } = self.bytecode;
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
            } else if !self.pending.is_empty() {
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
            if steps == self.bytecode.header.max_steps {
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
            abi::OP_TIME => self.now() as u32,
            _ => b,
        })
    }
}
