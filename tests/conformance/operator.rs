//! The operator that a card can run.

use komorebi::{
    ndarray::{Array2, array, s},
    ops::{Operator, Plan, View},
};

use crate::target;

#[test]
fn an_f32_operator_keeps_the_bits_that_the_matrix_unit_would_drop() {
    let a = array![[1.0_f32, 0.0, -0.000_301_711_26], [0.0, 0.0, 0.0], [0.333_333_34, 7.1, 0.0]];
    let n = 1024 + 7;
    let plan = Operator::builder(&a, n).beta(0.5).cores(2).plan(&target::session()).unwrap();
    let plan = plan.choose("tensix").unwrap();
    let b = Array2::from_shape_fn((3, 16 + n), |(i, j)| 1.0 + (i * 2000 + j) as f32 / 8191.0);
    let old = Array2::from_shape_fn((3, n), |(i, j)| 1.0 + (i + 3 * j) as f32 / 4093.0);
    let c = plan.upload(&old).unwrap();
    plan.run_into(View::of(&plan.upload(&b).unwrap()).columns(16..16 + n), &c).unwrap();

    let wide = |matrix: &Array2<f32>| matrix.mapv(f64::from);
    let expected = wide(&a).dot(&wide(&b).slice(s![.., 16..])) + 0.5 * wide(&old);
    let found: Array2<f64> = plan.download(&c).unwrap();
    let worst = (found / expected - 1.0).abs().into_iter().max_by(f64::total_cmp).unwrap();
    assert!(worst <= 5.0 * 0.5_f64.powi(24), "an element is off by {worst:e} of its value");
}
