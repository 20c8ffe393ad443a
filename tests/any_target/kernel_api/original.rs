//! The original Komorebi's small names, whose values the emulator's suite checks.

use komorebi::{Kernel::Reader, Kernels, Program};
use test_support::repository;

use super::session;

#[test]
fn the_target_compiles_them() {
    let kernels = Kernels::folder(repository("tests/emulator/kernel_api/kernels/original"));
    let program = Program::builder("original").kernels(kernels);
    let program = program.page_accessor(Reader, 64).page_accessor(Reader, 64).build().unwrap();
    session().compile(&program).unwrap_or_else(|error| panic!("{error}"));
}
