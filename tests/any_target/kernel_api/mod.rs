//! What the kernel API's functions compute, and that a target has those that the table says.

mod functions;
mod matrix;
mod more_functions;
mod original;
mod table;
mod vector;

use komorebi::{Grid, Session, SessionBuilder};

fn small() -> SessionBuilder {
    test_support::any_target().grid(Grid::new(3, 1))
}

fn session() -> Session {
    small().on_print(|_, _, _| ()).open().unwrap()
}
