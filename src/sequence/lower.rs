//! Turns a sequence into the graphs that the dispatcher runs. Their edges come from what each step
//! reads and writes.

use std::{borrow::Cow, mem};

use super::{
    Sequence,
    items::{Call, ENDED_ON_VALUE, Item, Source, Until},
    temporaries::Uses,
};
use crate::{
    Command, Error, Result, Run, Tensor,
    command::value::Kind,
    engines::{Code, Graph, Node, NodeId, Operand, Part, Register, Upload},
    run::{Loaded, Step},
    values::tensor::{Access, conflict, sorted},
};

/// What a node uses.
#[derive(Default)]
struct Effects {
    tensors: Vec<Access>,
    /// A bit for each register.
    reads: u32,
    writes: u32,
    /// It is a command that declares no tensors.
    unknown: bool,
}

impl Effects {
    fn of_registers(reads: Source, writes: u32) -> Self {
        let reads = if let Source::Register(register) = reads { 1 << register } else { 0 };
        Self { reads, writes, ..Self::default() }
    }

    fn conflicts_with(&self, other: &Self) -> bool {
        self.unknown
            || other.unknown
            || self.writes & (other.reads | other.writes) | self.reads & other.writes != 0
            || conflict(&self.tensors, &other.tensors)
    }
}

/// The part that is being filled.
struct OpenPart {
    part: Part,
    /// Each node, with a bit for itself and for each that it waits for, however indirectly.
    nodes: Vec<(NodeId, Effects, u128)>,
    bytes: usize,
}

struct Lowering {
    /// A graph with the sequence's registers and no nodes.
    blank: Graph,
    registers: Vec<Register>,
    /// The register that decides jumps.
    again: u32,
    parts: Vec<Part>,
    open: OpenPart,
    /// The loops that have begun: counter, count, first part, and the part that may skip it.
    loops: Vec<(u32, Source, usize, Option<usize>)>,
}

impl OpenPart {
    fn new(blank: &Graph) -> Self {
        let part = Part { graph: blank.clone(), jump: None, steps: Vec::new() };
        Self { part, nodes: Vec::new(), bytes: 0 }
    }
}

impl Lowering {
    fn new(sequence: &Sequence) -> Self {
        let mut blank = Graph::new(&sequence.name);
        let first_values = sequence.registers.iter().copied().chain([Some(0)]);
        let registers = Vec::from_iter(first_values.map(|first| match first {
            Some(value) => blank.register(value),
            None => blank.input(),
        }));
        let (again, open) = (registers.len() as u32 - 1, OpenPart::new(&blank));
        Self { blank, registers, again, parts: Vec::new(), open, loops: Vec::new() }
    }

    fn register(&self, number: u32) -> Register {
        self.registers[number as usize]
    }

    fn operand(&self, source: Source) -> Operand {
        match source {
            Source::Constant(value) => value.into(),
            Source::Register(number) => self.register(number).into(),
        }
    }

    /// Ends the open part. Everything after it waits for everything in it.
    fn close(&mut self) {
        self.parts.push(mem::replace(&mut self.open, OpenPart::new(&self.blank)).part);
    }

    /// Makes the next node the first of a part, and returns that part's index.
    fn cut(&mut self) -> usize {
        if !self.open.nodes.is_empty() {
            self.close();
        }
        self.parts.len()
    }

    /// `bytes` is what the node takes besides its edges.
    fn add(&mut self, mut node: Node, effects: Effects, bytes: usize, step: Option<Step>) {
        if self.open.bytes + bytes > Part::BYTES || self.open.nodes.len() == u128::BITS as usize {
            self.close();
        }
        let OpenPart { part, nodes, bytes: taken } = &mut self.open;
        let mut awaited = 1 << nodes.len();
        for (index, (id, theirs, before)) in nodes.iter().enumerate().rev() {
            if awaited >> index & 1 == 0 && effects.conflicts_with(theirs) {
                (node, awaited) = (node.after(*id), awaited | before);
                *taken += size_of::<u32>();
            }
        }
        *taken += bytes;
        nodes.push((part.graph.add(node), effects, awaited));
        part.steps.push(step);
    }

    /// Adds a node of at most six operations.
    fn compute(&mut self, effects: Effects, write: impl FnOnce(&mut Code)) {
        self.add(Node::cpu(write), effects, Part::node_bytes(None, 6), None);
    }

    fn jump_to(&mut self, part: usize) {
        self.open.part.jump = Some((self.register(self.again), part));
        self.close();
    }

    fn begin_loop(&mut self, counter: u32, count: Source) {
        let (rounds, again) = (self.register(counter), self.register(self.again));
        let (may_skip, limit) = (count.may_be_zero(), self.operand(count));
        if may_skip || !self.loops.is_empty() {
            self.compute(Effects::of_registers(count, 1 << counter | 1 << self.again), |code| {
                code.set(rounds, 0);
                code.ge(again, rounds, limit);
            });
        }
        let skip = may_skip.then_some(self.parts.len());
        skip.inspect(|_| self.jump_to(0));
        let first = self.cut();
        self.loops.push((counter, count, first, skip));
    }

    fn end_loop(&mut self, until: Option<Until>) {
        let (counter, count, first, skip) = self.loops.pop().expect("each end has its beginning");
        let (rounds, again) = (self.register(counter), self.register(self.again));
        let (limit, writes) = (self.operand(count), 1 << counter | 1 << self.again);
        // The count needs no step's result, so the dispatcher keeps it while they run.
        self.compute(Effects::of_registers(count, writes), |code| {
            code.add(rounds, rounds, 1);
            code.lt(again, rounds, limit);
        });
        if let Some(Until { register, value, is_bool }) = until {
            let scalar = self.register(register);
            self.compute(Effects::of_registers(Source::Register(register), writes), |code| {
                let (met, end) = (code.forward(), code.forward());
                if is_bool && value != 0 {
                    code.jeq(scalar, 0, end);
                } else {
                    code.jeq(scalar, value, met);
                    code.jmp(end);
                }
                code.bind(met);
                code.set(again, 0);
                code.add(rounds, rounds, ENDED_ON_VALUE);
                code.bind(end);
            });
        }
        self.jump_to(first);
        let after = self.parts.len();
        if let Some((_, to)) = skip.and_then(|part| self.parts[part].jump.as_mut()) {
            *to = after;
        }
    }
}

impl Sequence {
    /// A step's command. If sequences that load with this one have a handler of the same name, it is
    /// given the program that this one uses.
    fn with_own_program<'a>(&self, command: &'a Command, loaded: &Loaded) -> Cow<'a, Command> {
        if command.program.is_none() && loaded.find(command).is_err() {
            let own = self.programs.iter().map(|program| command.clone().program(program));
            let own = Vec::from_iter(own.filter(|own| loaded.find(own).is_ok()));
            if let Ok([only]) = <[_; 1]>::try_from(own) {
                return Cow::Owned(only);
            }
        }
        Cow::Borrowed(command)
    }

    /// Checks it against a run, gives its temporaries memory, and uploads it. Also returns the bytes
    /// that they take.
    pub(super) fn upload(&self, run: &Run) -> Result<(Upload, u64)> {
        let (loaded, id) = (&run.active.loaded, run.active.id);
        let blame = |call: &Call, error: Error| Error::Step {
            sequence: self.name.clone(),
            step: call.step.name(),
            cause: Box::new(error),
        };
        let mut uses = Uses::new(&self.temporaries);
        for (place, item) in self.items.iter().enumerate() {
            let Item::Call(call) = item else {
                let _ = uses.add(place, item, &[]);
                continue;
            };
            let command = self.with_own_program(&call.command, loaded);
            let block = loaded.block(&command).map_err(|error| blame(call, error))?;
            uses.add(place, item, &block.unwrap_or_default().accesses).map_err(|index| {
                let problem = format!(
                    "it reads a temporary of shape {:?}, and no step has surely written those pages \
                     before; write them first, outside any loop that may have no rounds, or use a \
                     tensor of the session",
                    self.temporaries[index].0.shape()
                );
                blame(call, call.command.error(problem))
            })?;
        }
        let (homes, temporary_bytes) = uses.place(&self.temporaries, |like| {
            self.session.zeros_in(like.shape(), like.format(), like.layout())
        })?;

        let mut lowering = Lowering::new(self);
        for item in &self.items {
            match *item {
                Item::Call(ref call @ Call { ref step, reads, result, .. }) => {
                    let mut command = self.with_own_program(&call.command, loaded).into_owned();
                    command.for_each_value(&mut |value| {
                        if let Kind::Tensor(tensor) = value {
                            *tensor = placed(tensor, &homes);
                        }
                    });
                    let encoded =
                        loaded.encode_step(&command, id).map_err(|error| blame(call, error))?;
                    let effects = Effects {
                        tensors: sorted(encoded.accesses.to_vec()),
                        reads,
                        writes: result.map_or(0, |register| 1 << register),
                        unknown: encoded.block.is_empty(),
                    };
                    let bytes = encoded.block.len() + size_of_val(&encoded.patches[..]);
                    let node = result.into_iter().fold(Node::command(command), |node, register| {
                        node.result(lowering.register(register))
                    });
                    lowering.add(
                        node,
                        effects,
                        Part::node_bytes(Some(bytes), 0),
                        Some(step.clone()),
                    );
                }
                Item::Add { to, amount } => {
                    let (sum, operand) = (lowering.register(to), lowering.operand(amount));
                    lowering.compute(Effects::of_registers(amount, 1 << to), |code| {
                        code.add(sum, sum, operand)
                    });
                }
                Item::Set { to, value } => {
                    let (scalar, operand) = (lowering.register(to), lowering.operand(value));
                    lowering.compute(Effects::of_registers(value, 1 << to), |code| {
                        code.set(scalar, operand)
                    });
                }
                Item::Barrier { report: Some(register) } => {
                    let register = lowering.register(register);
                    lowering.open.part.graph.report(register);
                    lowering.close();
                }
                Item::Barrier { report: None } => _ = lowering.cut(),
                Item::Begin { counter, count } => lowering.begin_loop(counter, count),
                Item::End { until } => lowering.end_loop(until),
            }
        }
        if lowering.cut() == 0 {
            lowering.close();
        }
        Ok((run.upload_parts(&self.name, self.what(), lowering.parts)?, temporary_bytes))
    }
}

/// A tensor itself, or for a temporary the same view of its memory. An empty one has none.
fn placed(tensor: &Tensor, homes: &[Option<Tensor>]) -> Tensor {
    let home = tensor.temporary().and_then(|(_, index)| homes[index].as_ref());
    home.map_or_else(|| tensor.clone(), |home| tensor.placed_in(home))
}
