//! Tile arithmetic as a kernel sees it.

use komorebi::{
    Buffer, Fidelity, Format, Kernel, Program, Result, include_kernels,
    ndarray::{Array2, Array3, Axis, stack},
};
use test_support::{PATIENCE, Random, emulator};

const ADD: u32 = 0;
const MULTIPLY: u32 = 1;
const VECTOR_SUBTRACT: u32 = 2;
const MATMUL: u32 = 3;
const MATMUL_TRANSPOSED: u32 = 4;

/// Inputs are bf16 and the output f32, so that only the registers round.
fn rounds(
    count: usize,
    operation: u32,
    inputs: [&Array2<f32>; 2],
    fidelity: Fidelity,
    fp32: bool,
) -> Result<Array3<f32>> {
    let session = emulator().open()?;
    let input =
        session.tensor(&stack(Axis(0), &inputs.map(|tile| tile.view())).unwrap(), Format::Bf16)?;
    let output = session.zeros([count, 32, 32], Format::F32)?;
    let program = Program::builder("maths")
        .kernels(include_kernels!("kernels/maths"))
        .cores(0..1)
        .buffer(Buffer::tiles(0, 1, Format::Bf16))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .buffer(Buffer::tiles(16, 1, Format::F32))
        .semaphore(0)
        .fidelity(fidelity)
        .fp32_accumulate(fp32)
        .accessor(Kernel::Reader, &input)
        .accessor(Kernel::Writer, &output)
        .args(Kernel::Reader, (&input, count))
        .args(Kernel::Compute, (operation, count))
        .args(Kernel::Writer, (&output, count));
    session.launch(&program.build()?, PATIENCE)?;
    output.read()
}

fn once(operation: u32, inputs: [&Array2<f32>; 2], fidelity: Fidelity, fp32: bool) -> Array2<f32> {
    rounds(1, operation, inputs, fidelity, fp32).unwrap().remove_axis(Axis(0))
}

fn tile(random: &mut Random) -> Array2<f32> {
    Array2::from_shape_simple_fn((32, 32), || random.below(9) as f32 - 4.0)
}

#[test]
fn each_operation_agrees_with_ndarray_on_small_integers() {
    let mut random = Random(3);
    let (a, b) = (tile(&mut random), tile(&mut random));
    for (operation, expected) in [
        (ADD, &a + &b),
        (MULTIPLY, &a * &b),
        (VECTOR_SUBTRACT, &a - &b),
        (MATMUL, a.dot(&b)),
        (MATMUL_TRANSPOSED, a.dot(&b.t())),
    ] {
        assert_eq!(
            once(operation, [&a, &b], Fidelity::HiFi4, true),
            expected,
            "operation {operation}"
        );
    }
}

#[test]
fn fidelity_drops_the_bits_that_a_card_drops() {
    let (full, one) = (Array2::eye(32) * 1.992_187_5, Array2::eye(32));
    for (fidelity, as_left, as_right) in [
        (Fidelity::LoFi, 1.984_375, 1.9375),
        (Fidelity::HiFi2, 1.984_375, 1.992_187_5),
        (Fidelity::HiFi3, 1.992_187_5, 1.992_187_5),
    ] {
        assert_eq!(once(MATMUL, [&full, &one], fidelity, true)[[0, 0]], as_left, "{fidelity}");
        assert_eq!(once(MATMUL, [&one, &full], fidelity, true)[[0, 0]], as_right, "{fidelity}");
    }
}

#[test]
fn registers_of_16_bits_round_a_sum_that_fp32_keeps() {
    let (large, small) = (Array2::from_elem((32, 32), 256.0), Array2::from_elem((32, 32), 0.5));
    assert_eq!(once(ADD, [&large, &small], Fidelity::HiFi4, true)[[3, 4]], 256.5);
    assert_eq!(once(ADD, [&large, &small], Fidelity::HiFi4, false)[[3, 4]], 256.0);
}

#[test]
fn unpack_runs_ahead_of_a_blocked_packer_by_two_halves_and_no_more() {
    // One tile is packed, two wait in the registers, and a fourth pair fits the input buffers.
    let a = tile(&mut Random(4));
    let sums = rounds(4, ADD, [&a, &a], Fidelity::HiFi4, true).unwrap();
    assert!(sums.outer_iter().all(|sum| sum == &a + &a));
    let error = rounds(5, ADD, [&a, &a], Fidelity::HiFi4, true).unwrap_err();
    assert!(
        error.to_string().contains("compute on core 0 waits for 1 free page of buffer 16"),
        "{error}"
    );
}
