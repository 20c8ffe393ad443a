//! Bad input to either op. None of it reaches a compiler.

use komorebi::{
    Format, Layout, Result,
    ndarray::{Array2, Array4, array},
    ops::{Contraction, Operator, OperatorMethod, View},
};

use crate::common::emulator;

#[track_caller]
fn refused<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn an_operators_bad_settings_are_named() {
    let session = emulator().open().unwrap();
    let builder = || Operator::builder(&array![[1.0, 1e300]], 4);
    refused(builder().format(Format::Bf16).plan(&session), &["f32 or f64", "bf16"]);
    refused(builder().format(Format::F32).plan(&session), &["entry [0, 1]", "1e300"]);
    refused(builder().alpha(f64::NAN).plan(&session), &["alpha is NaN"]);
    refused(builder().beta(f64::INFINITY).plan(&session), &["beta is inf"]);
    refused(builder().cores(0).plan(&session), &["cores", "1 to"]);
    refused(Operator::builder(&array![[f32::NAN]], 4).plan(&session), &["entry [0, 0]"]);
    refused(Operator::builder(&array![[1.0]], usize::MAX).plan(&session), &["4 GiB"]);
    refused(Operator::builder(&Array2::<f32>::zeros((1 << 40, 0)), 1).plan(&session), &["2^24"]);
}

#[test]
fn operands_that_do_not_match_an_operator_name_both_shapes() {
    let session = emulator().open().unwrap();
    let builder = Operator::builder(&Array2::<f64>::ones((2, 3)), 20);
    let plan = builder.plan(&session).unwrap();
    let rows = |shape: [usize; 2]| session.zeros_in(shape, Format::F64, Layout::Row).unwrap();
    let (b, c) = (rows([3, 20]), rows([2, 20]));
    refused(plan.command(&rows([4, 20]), &c), &["[2, 3]", "[4, 20]"]);
    refused(plan.command(&b, &rows([2, 21])), &["[2, 20]", "[2, 21]"]);
    refused(plan.command(&session.zeros([3, 20], Format::F64).unwrap(), &c), &["Layout::Row"]);
    refused(plan.command(View::of(&b).columns(0..21), &c), &["no rows 0..3 and columns 0..21"]);
    refused(plan.command(View::of(&b).columns(3..9), &c), &["multiple of 8", "not at 3"]);
    refused(builder.panels(true).plan(&session).unwrap().command(&b, &c), &["panels"]);
}

#[test]
fn a_large_operator_is_not_unrolled_and_a_huge_one_has_no_candidates() {
    let session = emulator().open().unwrap();
    let ones = |shape| Operator::builder(&Array2::<f64>::ones(shape), 100);
    let first = |shape| ones(shape).candidates(&session).unwrap().first().map(|c| c.launch.method);
    assert_eq!(first((64, 64)), Some(OperatorMethod::Unrolled));
    assert_eq!(first((64, 65)), Some(OperatorMethod::Looped));
    assert_eq!(first((400, 400)), None);
    refused(ones((400, 400)).plan(&session), &["[400, 400]", "Matmul"]);
}

#[test]
fn a_contractions_bad_input_is_named() {
    let session = emulator().open().unwrap();
    let plan = |shape| Contraction::builder(&Array2::<f64>::ones(shape), 3).plan(&session);
    refused(plan((2, 3)), &["[2, 3]", "LX x LX"]);
    refused(plan((0, 0)), &["[0, 0]"]);
    refused(plan((44, 44)), &["LX = 44", "L1"]);
    refused(Contraction::builder(&array![[f64::NAN]], 1).plan(&session), &["entry [0, 0] of D"]);
    let plan = plan((2, 2)).unwrap();
    refused(plan.upload(&Array4::<f64>::zeros([3, 2, 2, 4])), &["[3, 2, 2, 4]", "[3, 2, 2, 2]"]);
    let (u, v) = (plan.output().unwrap(), plan.output().unwrap());
    refused(plan.command(&u, 3, &v), &["axis", "`3`"]);
    refused(plan.gradient_command(&u, [&v, &u, &v]), &["same output"]);
    let plain = session.zeros_in([3, 2, 2, 2], Format::F64, Layout::Row).unwrap();
    refused(plan.command(&plain, 0, &v), &["[1, 8192]", "[3, 2, 2, 2]"]);
    let huge = Contraction::builder(&array![[1.0]], usize::MAX).plan(&session).unwrap();
    assert!(huge.output().is_err());
}
