//! A small program with typed handlers, for tensors whose rows are 16 words.

#![allow(missing_docs, reason = "its header explains the structs")]

use komorebi::{
    Argument, Buffer, Command, Format, Layout, Program, Result, Session, Tensor, include_kernels,
    ndarray::{Array2, Ix2},
};

komorebi::handlers!("../../../tests/conformance/kernels/bump/handlers.h");

/// The program, on the whole grid.
pub fn program(name: &str) -> Result<Program> {
    let kernels = include_kernels!("../../../tests/conformance/kernels/bump");
    Program::builder(name)
        .kernels(kernels)
        .buffer(Buffer::tiles(ROW, 1, Format::U32).page_bytes(64))
        .build()
}

/// A tensor whose rows start with these words.
pub fn rows(session: &Session, first_words: &[u32]) -> Result<Tensor> {
    let word = |(row, column)| if column == 0 { first_words[row] } else { 0 };
    session.tensor_in(
        &Array2::from_shape_fn((first_words.len(), 16), word),
        Format::U32,
        Layout::Row,
    )
}

/// The first word of each row.
pub fn first_words(rows: &Tensor) -> Result<Vec<u32>> {
    Ok(rows.read::<u32, Ix2>()?.column(0).to_vec())
}

/// The command that sets `result` to `source` plus `amount`.
pub fn add(source: &Tensor, result: &Tensor, amount: impl Argument<u32>) -> Command {
    Bump { source, result, amount, limit: 0, unused: true, twice: false, note: 0.0 }.into()
}
