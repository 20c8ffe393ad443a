//! Which cores each program takes.
//!
//! Programs get cores of their own while there are enough, since a switch between programs costs
//! about as much as a small step. The gemv is bound by DRAM, and gains nothing from more than half
//! of a card's cores.

use std::ops::Range;

use komorebi::ops::{Aim, Heads};

#[derive(Clone, Debug)]
pub struct Placement {
    pub aim: Aim,
    pub gemv: Range<usize>,
    pub attention: Range<usize>,
    pub rotary: Range<usize>,
    pub arg_max: Range<usize>,
    pub embedding: Range<usize>,
    pub norm: Range<usize>,
}

impl Placement {
    /// [`Aim::Wall`] is for the emulator, to which each core in a step costs time.
    pub fn new(heads: Heads, cores: usize, aim: Aim) -> Self {
        let wanted = match aim {
            Aim::Wall => [32, heads.queries().min(24), 2, 2, 1, 2],
            _ => [64, 24, 24, 7, 1, 64],
        };
        let mut taken = 0;
        let [gemv, attention, rotary, embedding, norm, arg_max] = wanted.map(|count| {
            let count = count.min(cores);
            taken = if taken + count <= cores { taken + count } else { count };
            taken - count..taken
        });
        Self { aim, gemv, attention, rotary, arg_max, embedding, norm }
    }
}
