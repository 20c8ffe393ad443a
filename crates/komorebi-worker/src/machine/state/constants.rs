//! What inits leave in the vector unit, where a later init or function may overwrite it.
//!
//! The sets are those that the table of the kernel API names. Which places each of them uses comes
//! from tt-metal 0.81's headers for a Blackhole.

use super::access::CallSite;
use crate::math::INITS;

/// The first programmable constant, and the two others.
const FIRST: u8 = 1;
const REST: u8 = 2;
/// The macros and the recorded instructions that a function replays.
const PROGRAM: u8 = 4;
/// A table of lines. It lies in the working registers, so it survives no other use of the unit.
const TABLE: u8 = 8;

/// The places that a set's init loads, that its functions need, and that they overwrite.
#[derive(Clone, Copy)]
struct Places {
    loads: u8,
    needs: u8,
    overwrites: u8,
    /// What it loads as the first constant is the 2 that every division needs.
    loads_two: bool,
}

const fn places(set: &str, fp32: bool) -> Places {
    const ALL: u8 = FIRST | REST;
    let (loads, needs, overwrites, loads_two) = match (set.as_bytes(), fp32) {
        (b"division", _) | (b"gelu", true) | (b"atan", false) => (FIRST, FIRST, 0, true),
        (b"exp", true) => (FIRST, 0, 0, true),
        (b"recip" | b"rough_recip", _) => (FIRST | PROGRAM, PROGRAM, 0, true),
        (b"rough_exp" | b"unclamped_exp", _) => (ALL | PROGRAM, ALL | PROGRAM, 0, false),
        (b"rough_gelu", _) => (FIRST | TABLE, FIRST | TABLE, 0, false),
        (b"rough_tanh" | b"rough_sigmoid", _) => (TABLE, TABLE, 0, false),
        (b"max" | b"min" | b"mac", _) => (PROGRAM, PROGRAM, 0, false),
        (b"unary_max" | b"unary_min", _) => (PROGRAM, PROGRAM, FIRST, false),
        (b"clamp", _) => (0, 0, FIRST, false),
        (b"relu_max", _) => (0, 0, REST, false),
        (b"atan", true) => (REST, REST, 0, false),
        (b"square", true) => (ALL, 0, 0, false),
        (b"gelu" | b"exp2" | b"asin", false) => (0, 0, 0, false),
        _ => (ALL, ALL, 0, false),
    };
    Places { loads, needs, overwrites, loads_two }
}

/// For each init from number 1, with 16-bit registers and with 32.
const PLACES: [[Places; 2]; INITS.len()] = {
    let mut all = [[places("", false); 2]; INITS.len()];
    let mut index = 0;
    while index < all.len() {
        all[index] = [places(INITS[index].1, false), places(INITS[index].1, true)];
        index += 1;
    }
    all
};

const _: () = assert!(INITS.len() < u128::BITS as usize);

/// In place of a set's number: the 2 of a division, and a function's own values.
const TWO: u8 = 254;
const OTHER: u8 = 255;

#[derive(Debug, Default)]
pub struct Constants {
    /// Bit 0: some init of the vector unit was called. Bit n: one that loads set n.
    loaded: u128,
    /// For each place, the set that it holds or 0, and the call that put that there.
    held: [(u8, CallSite); 4],
}

/// Why a function cannot run.
pub enum Lack {
    NoInit,
    OverwrittenBy(CallSite),
}

/// The places of an init's set, and what it puts in each.
fn set_of(init: usize, fp32: bool) -> Option<(Places, [u8; 4])> {
    let places = PLACES.get(init.checked_sub(1)?)?[usize::from(fp32)];
    let set = INITS[init - 1].2;
    Some((places, [if places.loads_two { TWO } else { set }, set, set, set]))
}

impl Constants {
    pub fn load(&mut self, init: usize, fp32: bool, site: impl FnOnce() -> CallSite) {
        self.loaded |= 1;
        let Some((Places { loads, .. }, values)) = set_of(init, fp32) else { return };
        self.loaded |= 1 << INITS[init - 1].2;
        if loads != 0 {
            let site = site();
            self.overwrite(TABLE, site);
            for place in (0..4).filter(|place| loads >> place & 1 != 0) {
                self.held[place] = (values[place], site);
            }
        }
    }

    fn overwrite(&mut self, places: u8, site: CallSite) {
        for (place, held) in self.held.iter_mut().enumerate() {
            if places >> place & 1 != 0 && held.0 != 0 {
                *held = (OTHER, site);
            }
        }
    }

    /// Runs a function whose init has this number, or is a plain one if that is 0.
    #[inline]
    pub fn run(
        &mut self,
        init: usize,
        fp32: bool,
        site: impl FnOnce() -> CallSite,
    ) -> Result<(), Lack> {
        let none = Places { loads: 0, needs: 0, overwrites: 0, loads_two: false };
        let (places, values) = set_of(init, fp32).unwrap_or((none, [0; 4]));
        let has_table = !matches!(self.held[3].0, 0 | OTHER) && places.needs & TABLE == 0;
        if places.overwrites != 0 || has_table {
            self.overwrite(places.overwrites | if has_table { TABLE } else { 0 }, site());
        }
        let own = if places.loads == 0 { 0 } else { INITS[init - 1].2 };
        let had_init = self.loaded >> own & 1 != 0;
        let is_wrong = |&it: &usize| places.needs >> it & 1 != 0 && self.held[it].0 != values[it];
        match (0..4).find(is_wrong) {
            Some(place) if had_init => Err(Lack::OverwrittenBy(self.held[place].1)),
            None if had_init || places.needs != 0 => Ok(()),
            _ => Err(Lack::NoInit),
        }
    }
}
