//! The object API, names and common arguments, and the way from rows to tiles and back.

use komorebi::{
    Buffer, Format,
    Kernel::{Compute, Reader, Writer},
    Layout, Program, Result,
};
use ndarray::Array2;

use crate::{
    launch::{Random, kernels},
    target::{self, WAIT},
};

#[test]
fn named_objects_carry_rows_to_another_core_and_through_tiles() -> Result<()> {
    let session = target::session();
    let mut random = Random(11);
    let mut rows = Array2::from_shape_simple_fn((32, 64), || f64::from(1 + random.below(200)));
    let source = session.tensor_in(&rows, Format::Bf16, Layout::Row)?;
    let result = session.zeros_in([64, 64], Format::Bf16, Layout::Row)?;
    let buffers = [("rows", 0), ("tiles", 1), ("turned", 2), ("out", 16), ("spare", 3)];
    let program = buffers
        .into_iter()
        .fold(Program::builder("objects"), |program, (name, index)| {
            program.named_buffer(name, Buffer::tiles(index, 2, Format::Bf16))
        })
        .kernels(kernels("objects"))
        .cores(0..2)
        .named_semaphore("ready", 0)
        .named_tensors(Reader, "inputs", [&result, &source])
        .named_tensor(Writer, "result", &result)
        .named_compile_arg(Reader, "row_bytes", 128)
        .named_compile_arg(Compute, "tiles", 2)
        .common_args(Reader, [u32::from(half::bf16::from_f32(-7.5).to_bits())])
        .arg_names(Reader, ["rank"])
        .arg_names(Writer, ["rank"])
        .core_args(Reader, |core| (core, 5))
        .core_args(Writer, |core| (core,));
    session.launch(&program.build()?, WAIT)?;

    rows[(0, 3)] = -7.5;
    rows.row_mut(31).fill(0.0);
    let turned = |(row, column)| rows[(column % 32, column / 32 * 32 + row % 32)];
    let got: Array2<f64> = result.read()?;
    assert_eq!(got, Array2::from_shape_fn((64, 64), turned));
    Ok(())
}
