//! Which cores each program takes.
//!
//! Programs get cores of their own while there are enough, since a switch between programs costs
//! about as much as a small step. The gemv is bound by DRAM, and gains nothing from more than half
//! of a card's cores.

use std::ops::Range;

use komorebi::{
    Session, Target,
    ops::{Aim, Heads},
};

fn var(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |it| it.parse().unwrap())
}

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
    pub fn new(session: &Session, heads: Heads, cores: usize, aim: Aim) -> Self {
        // Each core that takes part in a step costs the emulator time.
        let wanted = if aim == Aim::Wall && session.target() == Target::Emulator {
            [
                var("P_GEMV", 32),
                var("P_ATT", heads.queries().min(24)),
                var("P_ROT", 2),
                2,
                1,
                var("P_ARG", 2),
            ]
        } else {
            [var("P_GEMV", 64), var("P_ATT", 24), var("P_ROT", 24), 7, 1, 64]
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
