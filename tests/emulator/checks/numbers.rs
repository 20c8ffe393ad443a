//! Wrong numbers that are the card's own, or come from padding.

use std::collections::BTreeSet;

use komorebi::{
    Arithmetic, Buffer, Fidelity, Format, Kernel, Layout, Program, Session,
    ndarray::{Array2, array},
};
use test_support::{PATIENCE, repository};

use super::cases::{assert_snapshot, emulator};

/// As in `kernels/numbers/compute.cpp`.
#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Matmul,
    Multiply,
    Subtract,
    VectorSubtract,
}

/// One operation on two tensors of one element. Registers are as wide as the format.
fn apply(session: &Session, operation: Operation, how: (Format, Fidelity), a: f32, b: f32) -> f32 {
    let (format, fidelity) = how;
    let [a, b, result] = [a, b, 0.0].map(|value| session.tensor(&array![[value]], format).unwrap());
    let operand = |index| match operation {
        Operation::VectorSubtract => Buffer::tiles(index, 1, format).unpack_to_registers(),
        _ => Buffer::tiles(index, 1, format),
    };
    let program = Program::builder("numbers")
        .kernels(repository("tests/emulator/checks/kernels/numbers"))
        .cores(0..1)
        .buffer(operand(0))
        .buffer(operand(1))
        .buffer(Buffer::tiles(16, 1, format))
        .fidelity(fidelity)
        .fp32_accumulate(format == Format::F32)
        .page_accessor(Kernel::Reader, 2048)
        .page_accessor(Kernel::Writer, 2048)
        .args(Kernel::Reader, (&a, &b))
        .args(Kernel::Compute, (operation as u32,))
        .args(Kernel::Writer, (&result,));
    session.launch(&program.build().unwrap(), PATIENCE).unwrap();
    let result: Array2<f32> = result.read().unwrap();
    result[[0, 0]]
}

fn exact() -> Session {
    emulator().arithmetic(Arithmetic::Exact).open().unwrap()
}

#[test]
fn padding_is_zero_and_poison_shows_a_product_that_sums_over_it() {
    let product = |poison| {
        let session = emulator().poison(poison).open().unwrap();
        apply(&session, Operation::Matmul, (Format::Bf16, Fidelity::HiFi4), 3.0, 5.0)
    };
    assert_eq!(product(false), 15.0);
    assert!(product(true).is_finite() && product(true) > 1e30);
}

#[test]
fn poison_changes_no_value_of_any_format_and_fills_whole_rows_of_padding() {
    let [clean, poisoned] = [false, true].map(|poison| emulator().poison(poison).open().unwrap());
    let values = Array2::from_shape_fn((35, 37), |(row, column)| ((row + column) % 7) as f64);
    for format in [Format::Bf16, Format::F32, Format::F64, Format::Bfp8, Format::Bfp4, Format::U8] {
        for layout in [Layout::Tile, Layout::ShortTile(8)] {
            let [clean, poisoned] =
                [&clean, &poisoned].map(|it| it.tensor_in(&values, format, layout).unwrap());
            let read: Array2<f64> = poisoned.read().unwrap();
            assert_eq!(read, clean.read::<f64, _>().unwrap() as Array2<f64>, "{format} {layout:?}");
            let last = poisoned.pages() - 1..poisoned.pages();
            let page = poisoned.read_pages(last.clone()).unwrap();
            let end = BTreeSet::from_iter(&page[page.len() - 32..]);
            let bytes = if format == Format::Bfp4 { [&0x3D, &0xD3] } else { [&0x5A, &0xDB] };
            assert_eq!(end, bytes.into(), "{format} {layout:?}");
            assert!(clean.read_pages(last).unwrap().ends_with(&[0; 32]));
        }
    }
}

#[test]
fn f32_is_narrowed_by_the_matrix_unit_with_one_warning_and_is_whole_on_the_vector_unit() {
    let (session, how, small) = (exact(), (Format::F32, Fidelity::HiFi4), 0.000_301_711_26);
    assert_eq!(apply(&session, Operation::VectorSubtract, how, 1.0, small), 1.0 - small);
    assert_eq!(apply(&session, Operation::Subtract, how, 1.0, 0.25), 0.75);
    assert_eq!(session.warnings(), []);
    for _ in 0..2 {
        assert_eq!(apply(&session, Operation::Subtract, how, 1.0, small), 1.0);
    }
    let [warning] = &session.warnings()[..] else { panic!("{:?}", session.warnings()) };
    assert_snapshot("narrowed", "narrowed-input", warning);
}

#[test]
fn exact_arithmetic_gives_the_products_that_cards_give() {
    let session = exact();
    let product =
        |fidelity, a, b| apply(&session, Operation::Multiply, (Format::Bf16, fidelity), a, b);
    assert_eq!(product(Fidelity::HiFi2, 1.3125, 7.96875), 10.4375);
    assert_eq!(product(Fidelity::HiFi4, 1.3125, 7.96875), 10.5);
    assert_eq!(product(Fidelity::HiFi4, -3.640625, 0.298_828_13), -1.09375);
}
