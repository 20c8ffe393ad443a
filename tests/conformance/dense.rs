//! Matmul, gemv and axpy, on whole numbers that every step keeps exact.

use komorebi::{
    Capability, Error, Format, Load,
    ndarray::{Array1, Array2},
    ops::{Elementwise, Gemv, Matmul, Plan, Weights},
};

use crate::target::{WAIT, session};

fn numbers(shape: (usize, usize), seed: usize) -> Array2<f32> {
    Array2::from_shape_fn(shape, |(i, j)| ((i * i + j * seed + i * j / 3) % 5) as f32 - 2.0)
}

/// One load has a lattice that multicasts, transposed operands (summed in L1 where the target
/// can), a gemv whose k is split, and an axpy on rows.
#[test]
fn matmul_gemv_and_axpy_share_a_run_and_are_exact() {
    let session = session();
    let tensor = |values: &Array2<f32>| session.tensor(values, Format::Bf16).unwrap();
    let (a, b, c) = (numbers((40, 130), 1), numbers((130, 33), 2), numbers((40, 33), 3));
    let builder = || Matmul::builder(40, 130, 33).output_format(Format::F32);

    let shared = builder().cores(2).plan(&session).unwrap().choose("multicast-2x2").unwrap();
    let product = shared.output().unwrap();
    let first = shared.command(&tensor(&a), &tensor(&b), &product);

    let turned = builder().transpose_a(true).transpose_b(true).alpha(2.0).beta(-1.0).cores(2);
    let mut turned = turned.plan(&session).unwrap();
    if session.supports(Capability::PackerAccumulation) {
        turned = turned.choose("multicast-2x2").unwrap();
    }
    let updated = session.tensor(&c, Format::F32).unwrap();
    let [a_turned, b_turned] = [&a, &b].map(|operand| tensor(&operand.t().to_owned()));
    let second = turned.command(&a_turned, &b_turned, &updated);

    let (x, bias) = (numbers((3, 130), 4), Array1::from_shape_fn(33, |j| j as f32));
    let weights = Weights::pack(&session, b.t(), Format::Bf16).unwrap().with_bias(&bias).unwrap();
    let gemv = Gemv::builder(&weights, 3).output_format(Format::F32).cores(2);
    let gemv = gemv.plan(&session).unwrap().choose("split-1x8-both").unwrap();
    let y = gemv.output().unwrap();
    let third = gemv.command(&gemv.input(&x).unwrap(), &y);

    let fine = numbers((2, 50), 5) + 1.0 / 65_536.0;
    let rows = session.tensor_in(&fine, Format::F32, komorebi::Layout::Row).unwrap();
    let glue = Elementwise::builder(&rows).cores(1).plan(&session).unwrap();
    let fourth = glue.axpy(2.0, &rows, &rows);

    let load = Load::new(shared.program()).and(&turned.program().on(2..4));
    let load = load.and(&gemv.program().on(4..6)).and(&glue.program().on(6..7));
    let run = session.load(load).unwrap();
    run.submit_many([first, second, third, fourth].map(Result::unwrap)).unwrap();
    run.drain(WAIT).unwrap();
    run.stop().unwrap();

    let expected = [a.dot(&b), 2.0 * a.dot(&b) - c, x.dot(&b) + bias, fine * 3.0];
    let found: [Array2<f32>; 4] = [product, updated, y, rows].map(|out| out.read().unwrap());
    let right: Vec<_> = found.iter().zip(&expected).map(|(found, want)| found == want).collect();
    assert_eq!(right, [true; 4], "{found:?} is not {expected:?}");
}

#[test]
fn a_product_of_f32_or_f64_keeps_its_precision_or_is_refused_with_the_setting_that_runs() {
    let session = session();
    let (a, b) = (numbers((3, 40), 1) * 4097.0, numbers((40, 20), 2));
    for (format, transposed) in [(Format::F32, false), (Format::F64, true)] {
        let plan = Matmul::builder(3, 40, 20).format(format).transpose_b(transposed).plan(&session);
        if !session.supports(Capability::Vectors) {
            let error = plan.unwrap_err();
            assert!(matches!(error, Error::Unsupported { .. }), "{error}");
            assert!(error.to_string().contains("`--format tf32`"), "{error}");
            continue;
        }
        let stored = [a.view(), if transposed { b.t() } else { b.view() }];
        let [left, right] = stored.map(|values| session.tensor(values, format).unwrap());
        let c: Array2<f32> = plan.unwrap().run(&left, &right).unwrap().read().unwrap();
        assert_eq!(c, a.dot(&b));
    }
}
