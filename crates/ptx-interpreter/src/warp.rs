//! A warp. Each lane has its own place in the code, and those at the same place run together.

use std::mem;

use crate::{
    decode::{Action, Instruction, Operand},
    memory::{Barrier, Copy, Fault, Memory, Place, illegal},
    parse::Module,
    types::Space,
};

pub fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    let mut left = mask;
    std::iter::from_fn(move || {
        let lane = (left != 0).then(|| left.trailing_zeros() as usize);
        left &= left.wrapping_sub(1);
        lane
    })
}

pub struct Warp {
    first_thread: u64,
    registers: Vec<u64>,
    pub places: [u32; 32],
    /// The lanes that have not exited, and of them those that wait: for other lanes, for the block,
    /// or in a sleep.
    pub live: u32,
    pub meeting: u32,
    pub at_barrier: u32,
    pub asleep: u32,
    copies: [Vec<Copy>; 32],
    /// Those that have been committed, the oldest first.
    groups: [Vec<Vec<Copy>>; 32],
    /// For each lane, the calls that it is in.
    calls: [Vec<u32>; 32],
    pub time: u64,
}

impl Warp {
    /// `special` gives a thread's values of [`SPECIAL`](crate::parse::SPECIAL).
    pub fn new(
        module: &Module,
        start: u32,
        number: u64,
        special: impl Fn(u64) -> [u64; 5],
    ) -> Self {
        let mut registers = vec![0; 32 * module.registers as usize];
        for lane in 0..32 {
            for (index, value) in special(32 * number + lane as u64).into_iter().enumerate() {
                registers[32 * index + lane] = value;
            }
        }
        Self {
            first_thread: 32 * number,
            registers,
            places: [start; 32],
            live: !0,
            meeting: 0,
            at_barrier: 0,
            asleep: 0,
            copies: Default::default(),
            groups: Default::default(),
            calls: Default::default(),
            time: 0,
        }
    }

    pub fn get(&self, operand: Operand, lane: usize) -> u64 {
        match operand {
            Operand::Register(index) => self.registers[32 * index as usize + lane],
            Operand::Value(value) => value,
            Operand::Timer => self.time,
        }
    }

    pub fn set(&mut self, operand: Operand, lane: usize, value: u64) {
        if let Operand::Register(index) = operand {
            self.registers[32 * index as usize + lane] = value;
        }
    }

    /// The address that takes the first two of `operands`.
    pub fn address(&self, operands: &[Operand], lane: usize) -> u64 {
        self.get(operands[0], lane).wrapping_add(self.get(operands[1], lane))
    }

    fn place(&self, space: Space, operands: &[Operand], lane: usize) -> Place {
        Place::new(space, self.address(operands, lane), self.first_thread + lane as u64)
    }

    pub fn ready(&self) -> u32 {
        self.live & !(self.meeting | self.at_barrier | self.asleep)
    }

    /// Runs some of the ready lanes for up to `steps` instructions. `choice` picks them.
    pub fn run(
        &mut self,
        module: &Module,
        memory: &mut Memory,
        choice: u32,
        mut steps: u32,
    ) -> Result<(), Fault> {
        while steps > 0 && self.ready() != 0 {
            let ready = self.ready();
            let mut at = self.places
                [(ready.rotate_right(choice).trailing_zeros() + choice % 32) as usize % 32];
            let mask =
                lanes(ready).filter(|&lane| self.places[lane] == at).map(|lane| 1 << lane).sum();
            loop {
                steps = steps.saturating_sub(1);
                let instruction = &module.code[at as usize];
                let active = instruction.guard.map_or(mask, |(guard, wanted)| {
                    let holds = |lane: &usize| (self.get(guard, *lane) & 1 == 1) == wanted;
                    lanes(mask).filter(holds).map(|lane| 1 << lane).sum()
                });
                let next = match instruction.action {
                    _ if active == 0 => Some(at + 1),
                    Action::Branch if active == mask => {
                        Some(self.get(instruction.operands[0], 0) as u32)
                    }
                    _ => match self.compute(instruction, memory, active) {
                        Ok(true) => Some(at + 1),
                        Ok(false) => None,
                        Err(Fault(code, what)) => {
                            return Err(Fault(code, format!("{what}, at `{}`", instruction.text)));
                        }
                    },
                };
                if next.is_none() || steps == 0 {
                    lanes(mask).for_each(|lane| self.places[lane] = next.unwrap_or(at + 1));
                    if next.is_none() {
                        self.steer(module, at, memory, active)?;
                    }
                    break;
                }
                at = next.unwrap_or(at);
            }
        }
        Ok(())
    }

    /// Carries out an instruction that decides where lanes go next, or makes them wait.
    fn steer(
        &mut self,
        module: &Module,
        at: u32,
        memory: &mut Memory,
        active: u32,
    ) -> Result<(), Fault> {
        let Instruction { action, operands, text, .. } = &module.code[at as usize];
        match action {
            Action::Branch => {
                lanes(active).for_each(|lane| self.places[lane] = self.get(operands[0], 0) as u32)
            }
            Action::Call => {
                for lane in lanes(active) {
                    let callee = &module.functions[self.get(operands[0], lane) as usize];
                    if self.calls[lane].contains(&at) {
                        return illegal(format!("the interpreter lacks recursion, at `{text}`"));
                    }
                    for (&from, &(to, bytes)) in operands[1..].iter().zip(&callee.parameters) {
                        memory.pass(
                            self.first_thread + lane as u64,
                            self.get(from, lane),
                            to,
                            bytes,
                        );
                    }
                    self.calls[lane].push(at);
                    self.places[lane] = callee.start;
                }
            }
            Action::Return => {
                let callee = &module.functions[self.get(operands[0], 0) as usize];
                for lane in lanes(active) {
                    let Some(call) = self.calls[lane].pop() else {
                        self.live &= !(1 << lane);
                        continue;
                    };
                    // If the first is an argument and no result, copying it back does no harm.
                    let first = module.code[call as usize].operands.get(1);
                    if let Some((&to, &(from, bytes))) = first.zip(callee.parameters.first()) {
                        memory.pass(
                            self.first_thread + lane as u64,
                            from,
                            self.get(to, lane),
                            bytes,
                        );
                    }
                    self.places[lane] = call + 1;
                }
            }
            Action::Exit => self.live &= !active,
            Action::Sleep => self.asleep |= active,
            Action::BlockBarrier => self.at_barrier |= active,
            Action::Together(_) => self.meeting |= active,
            _ => return Err(Fault(719, format!("a thread reached `{text}`"))),
        }
        self.meet(module)
    }

    /// Carries out any other instruction. False if it is one for `steer`.
    fn compute(
        &mut self,
        instruction: &Instruction,
        memory: &mut Memory,
        active: u32,
    ) -> Result<bool, Fault> {
        let (operands, first) = (&instruction.operands[..], instruction.first);
        match &instruction.action {
            Action::Compute(function) => {
                let mut known = None;
                for lane in lanes(active) {
                    let mut values = [0; 4];
                    values
                        .iter_mut()
                        .zip(&operands[1..])
                        .for_each(|(to, &from)| *to = self.get(from, lane));
                    let result = match known {
                        Some((same, result)) if same == values => result,
                        _ => function(values),
                    };
                    known = Some((values, result));
                    self.set(operands[0], lane, result);
                }
            }
            &Action::Split(bits) => {
                for lane in lanes(active) {
                    let whole = self.get(operands[first], lane);
                    (0..first)
                        .for_each(|i| self.set(operands[i], lane, whole >> (i as u32 * bits)));
                }
            }
            &Action::Join(bits) => {
                for lane in lanes(active) {
                    let joined = self.join(&operands[1..], bits, lane);
                    self.set(operands[0], lane, joined as u64);
                }
            }
            &Action::Load(space, of) => {
                for lane in lanes(active) {
                    let place = self.place(space, &operands[first..], lane);
                    let all = memory.load(place, of.bytes() * first as u64)?;
                    for (index, &to) in (0..).zip(&operands[..first]) {
                        self.set(to, lane, of.extend((all >> (index * of.bits)) as u64));
                    }
                }
            }
            &Action::Store(space, of) => {
                let bytes = of.bytes() * (operands.len() as u64 - 2);
                for lane in lanes(active) {
                    let all = self.join(&operands[2..], of.bits, lane);
                    memory.store(self.place(space, operands, lane), bytes, all)?;
                }
            }
            Action::Atomic(space, of, function) => {
                for lane in lanes(active) {
                    let place = self.place(*space, &operands[1..], lane);
                    let old = memory.load(place, of.bytes())? as u64;
                    let new = function([old, self.get(operands[3], lane), 0, 0]);
                    memory.store(place, of.bytes(), new.into())?;
                    self.set(operands[0], lane, old);
                }
            }
            Action::Nothing => {}
            Action::LoadMatrices { .. } | Action::MultiplyBf16 | Action::MultiplyF64
                if active != !0 =>
            {
                return illegal(format!("only lanes {active:#x} have come together"));
            }
            &Action::LoadMatrices { transposed } => {
                self.load_matrices(instruction, transposed, memory)?
            }
            Action::MultiplyBf16 => self.multiply_bf16(operands),
            Action::MultiplyF64 => self.multiply_f64(operands),
            Action::StartCopy
            | Action::CommitCopies
            | Action::FinishGroups
            | Action::FinishCopies
            | Action::StartBulkCopy
            | Action::BarrierInit
            | Action::BarrierExpect
            | Action::BarrierArrive
            | Action::BarrierTest => {
                lanes(active).try_for_each(|lane| self.copy(instruction, memory, lane))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn join(&self, parts: &[Operand], bits: u32, lane: usize) -> u128 {
        let part = |&operand| u128::from(self.get(operand, lane)) & ((1 << bits) - 1);
        parts.iter().rev().fold(0, |all, operand| all << bits | part(operand))
    }

    /// One lane's part in an asynchronous copy.
    fn copy(
        &mut self,
        instruction: &Instruction,
        memory: &mut Memory,
        lane: usize,
    ) -> Result<(), Fault> {
        let operands = &instruction.operands[..];
        let address = |at: usize| self.address(&operands[at..], lane);
        let copy = || Copy {
            to: address(0),
            from: address(2),
            bytes: self.get(operands[4], lane) & 0xFFFF_FFFF,
            kept: u64::MAX,
        };
        let at = match instruction.action {
            Action::StartCopy => {
                let kept = operands.get(5).map_or(16, |&size| self.get(size, lane) & 0xFFFF_FFFF);
                if kept > 16 {
                    return illegal("a copy's source is longer than its destination");
                }
                let copy = Copy { kept, ..copy() };
                // It may land at any time from now, so what was there is gone.
                memory.store(Place::new(Space::Shared, copy.to, 0), 16, u128::MAX)?;
                self.copies[lane].push(copy);
                return Ok(());
            }
            Action::CommitCopies => {
                self.groups[lane].push(mem::take(&mut self.copies[lane]));
                return Ok(());
            }
            Action::FinishGroups => {
                let left = self.get(operands[0], lane) as usize;
                let due = self.groups[lane].len().saturating_sub(left);
                return memory.land(self.groups[lane].drain(..due).flatten().collect());
            }
            Action::FinishCopies => {
                let committed = self.groups[lane].drain(..).flatten();
                return memory.land(committed.chain(self.copies[lane].drain(..)).collect());
            }
            Action::StartBulkCopy => address(5),
            Action::BarrierInit | Action::BarrierExpect => address(0),
            _ => address(1),
        } & 0xFFFF_FFFF;
        memory.load(Place::new(Space::Shared, at, 0), 8)?;
        if matches!(instruction.action, Action::BarrierInit) && self.get(operands[2], lane) == 1 {
            memory.barriers.insert(at, Barrier::default());
        }
        let Some(barrier) = memory.barriers.get_mut(&at) else {
            return illegal("this is no mbarrier for one thread");
        };
        match instruction.action {
            Action::StartBulkCopy => barrier.copies.push(copy()),
            Action::BarrierExpect => {
                barrier.expected_bytes += self.get(operands[2], lane) & 0xFFFF_FFFF
            }
            Action::BarrierArrive => self.set(operands[0], lane, barrier.phase),
            Action::BarrierTest => {
                let (copies, expected) =
                    (mem::take(&mut barrier.copies), mem::take(&mut barrier.expected_bytes));
                let copied: u64 = copies.iter().map(|copy| copy.bytes).sum();
                if copied != expected
                    || expected >= 1 << 20
                    || self.get(operands[3], lane) != barrier.phase
                {
                    return illegal(format!(
                        "this phase expects {expected} bytes and gets {copied}"
                    ));
                }
                barrier.phase += 1;
                memory.land(copies)?;
                self.set(operands[0], lane, 1);
            }
            _ => {}
        }
        Ok(())
    }
}
