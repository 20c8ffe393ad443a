//! What the lanes of a warp do together. The layouts are those of the PTX manual's tables, and share
//! no code with the headers that they test.

use crate::{
    decode::{Action, Instruction, Operand, Together},
    memory::{Fault, Memory, Place, illegal},
    parse::Module,
    types::Space,
    warp::{Warp, lanes},
};

impl Warp {
    /// Lets lanes go on once all those of their mask wait at the same kind of instruction.
    pub fn meet(&mut self, module: &Module) -> Result<(), Fault> {
        let instruction = |warp: &Self, lane: usize| &module.code[warp.places[lane] as usize - 1];
        let wanted = |warp: &Self, lane| match instruction(warp, lane) {
            Instruction { action: Action::Together(kind), operands, .. } => {
                operands.last().map(|&mask| (*kind, warp.get(mask, lane) as u32))
            }
            _ => None,
        };
        let mut unseen = self.meeting;
        while let Some(lane) = lanes(unseen).next() {
            let Some((kind, mask)) = wanted(self, lane).filter(|(_, mask)| mask >> lane & 1 == 1)
            else {
                return illegal(format!(
                    "lane {lane} is outside `{}`",
                    instruction(self, lane).text
                ));
            };
            let members = mask & self.live;
            let alike =
                lanes(members & self.meeting).filter(|&l| wanted(self, l) == Some((kind, mask)));
            let present: u32 = alike.map(|lane| 1 << lane).sum();
            unseen &= !present;
            if present != members {
                continue;
            }
            self.meeting &= !members;
            if kind == Together::Sync {
                continue;
            }
            let mut offered = [0; 32];
            let source = |warp: &Self, lane, index: usize| {
                let Instruction { operands, first, .. } = instruction(warp, lane);
                warp.get(operands[first + index], lane)
            };
            lanes(members).for_each(|lane| offered[lane] = source(self, lane, 0));
            let any = offered.iter().any(|value| value & 1 == 1);
            for lane in lanes(members) {
                let value = match kind {
                    Together::Any => any.into(),
                    _ => {
                        offered[shuffled(kind, lane, source(self, lane, 1), source(self, lane, 2))]
                    }
                };
                self.set(instruction(self, lane).operands[0], lane, value);
            }
        }
        Ok(())
    }

    pub fn load_matrices(
        &mut self,
        instruction: &Instruction,
        transposed: bool,
        memory: &mut Memory,
    ) -> Result<(), Fault> {
        let (registers, address) = instruction.operands.split_at(instruction.first);
        let mut rows = [0; 32];
        for (lane, row) in rows.iter_mut().enumerate().take(8 * registers.len()) {
            *row = memory.load(Place::new(Space::Shared, self.address(address, lane), 0), 16)?;
        }
        for (matrix, &register) in rows.chunks(8).zip(registers) {
            let element = |row: usize, column: usize| {
                let (row, column) = if transposed { (column, row) } else { (row, column) };
                u64::from((matrix[row] >> (16 * column)) as u16)
            };
            for lane in 0..32 {
                let (row, column) = (lane / 4, lane % 4 * 2);
                self.set(register, lane, element(row, column) | element(row, column + 1) << 16);
            }
        }
        Ok(())
    }

    /// `mma.m8n8k4` in f64, whose operands are D (2 registers), A, B and C (2).
    pub fn multiply_f64(&mut self, operands: &[Operand]) {
        let value =
            |warp: &Self, index: usize, lane| f64::from_bits(warp.get(operands[index], lane));
        let (mut a, mut b) = ([[0.0; 4]; 8], [[0.0; 8]; 4]);
        for lane in 0..32 {
            a[lane >> 2][lane % 4] = value(self, 2, lane);
            b[lane % 4][lane >> 2] = value(self, 3, lane);
        }
        for lane in 0..32 {
            let sums = [0, 1].map(|i| {
                let add = |sum, k: usize| a[lane >> 2][k].mul_add(b[k][lane % 4 * 2 + i], sum);
                (0..4).fold(value(self, 4 + i, lane), add)
            });
            for (&to, sum) in operands.iter().zip(sums) {
                self.set(to, lane, sum.to_bits());
            }
        }
    }

    /// `mma.m16n8k16`, whose operands are D (4 registers), A (4), B (2) and C (4).
    pub fn multiply_bf16(&mut self, operands: &[Operand]) {
        let (mut a, mut b) = ([[0.0; 16]; 16], [[0.0; 8]; 16]);
        for lane in 0..32 {
            let (group, member) = (lane >> 2, lane % 4);
            let element = |first: usize, i: usize| {
                let bits = self.get(operands[first + i / 2], lane) >> (16 * (i & 1)) << 16;
                f64::from(f32::from_bits(bits as u32))
            };
            for i in 0..8 {
                let row = if i < 2 || (4..6).contains(&i) { group } else { group + 8 };
                a[row][member * 2 + (i & 1) + if i < 4 { 0 } else { 8 }] = element(4, i);
            }
            for i in 0..4 {
                b[member * 2 + (i & 1) + if i < 2 { 0 } else { 8 }][group] = element(8, i);
            }
        }
        for lane in 0..32 {
            let sums = [0, 1, 2, 3].map(|i| {
                let (row, column) =
                    ((lane >> 2) + if i < 2 { 0 } else { 8 }, lane % 4 * 2 + (i & 1));
                let before = f32::from_bits(self.get(operands[10 + i], lane) as u32);
                (0..16).fold(f64::from(before), |sum, k| sum + a[row][k] * b[k][column]) as f32
            });
            for (&to, sum) in operands.iter().zip(sums) {
                self.set(to, lane, sum.to_bits().into());
            }
        }
    }
}

/// The lane that `shfl` reads, from its operands b and c.
fn shuffled(kind: Together, lane: usize, b: u64, c: u64) -> usize {
    let (b, clamp, segment) = (b as usize & 31, c as usize & 31, c as usize >> 8 & 31);
    let from = match kind {
        Together::ShuffleIndex => lane & segment | b & !segment,
        Together::ShuffleDown => lane + b,
        _ => lane ^ b,
    };
    if from <= lane & segment | clamp & !segment { from } else { lane }
}
