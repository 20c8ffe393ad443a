//! Rules that a card does not enforce, and that a kernel may break there by luck.
//!
//! A check looks at state and not at timing, so it fires on the first run. It gives its fault to
//! `Call::report`, and the call then goes on as on a card if the session allows the fault's code.

mod addresses;
mod barriers;
mod buffers;
mod compute;
mod dram_races;
mod l1_races;
mod noc_rules;
mod order;
mod private_ram;
mod registers;
mod scalers;
mod shapes;
mod stores;
mod unwritten;

pub use dram_races::{Commands, Shadows};
