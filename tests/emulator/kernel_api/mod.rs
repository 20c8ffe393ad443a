//! The parts of the kernel API that only the emulator has or checks.

mod examples;
mod mistakes;
mod movers;
mod older;
mod original;
mod sfpi;
mod shipped;
mod shipped_layers;

use komorebi::{Grid, SessionBuilder};

fn small() -> SessionBuilder {
    test_support::emulator().grid(Grid::new(3, 1))
}
