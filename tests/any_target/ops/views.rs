//! Views as the operands of each op, and the order that ops take from their tensors.

use komorebi::{
    Format, Layout, Load, Session, Tensor,
    ndarray::{Array2, Array4, ArrayD, array},
    ops::{Contraction, Elementwise, Gemv, Matmul, Operator, Plan, Weights},
};
use test_support::{PATIENCE, Random};

use super::reference::*;

/// A matrix whose pages are in two runs, with other pages before and between them.
struct Gapped {
    whole: Tensor,
    view: Tensor,
}

impl Gapped {
    /// Each half of the rows must be whole pages.
    fn new(session: &Session, values: &Array2<f32>, format: Format, layout: Layout) -> Self {
        let (rows, columns) = values.dim();
        let around = ArrayD::from_elem(vec![2, 2, rows / 2, columns], f32::NAN);
        let whole = session.tensor_in(&around, format, layout).unwrap();
        let view = whole.slice(1, 1..).unwrap().reshape([rows, columns]).unwrap();
        view.write(values).unwrap();
        Self { whole, view }
    }

    /// Also sees that nothing around it was written.
    fn read(&self) -> Array2<f32> {
        let around: ArrayD<f32> = self.whole.slice(1, ..1).unwrap().read().unwrap();
        assert!(around.iter().all(|value| value.is_nan()));
        self.view.read().unwrap()
    }
}

#[test]
fn products_take_views_with_gaps() {
    let (session, mut random) = (session(), Random(1));
    for format in [Format::Bf16, Format::F32] {
        let [a, b, c] = [[64, 128], [128, 40], [64, 40]].map(|shape| integers(&mut random, shape));
        let [on_a, on_b, on_c] = [(&a, format), (&b, format), (&c, Format::F32)]
            .map(|(values, format)| Gapped::new(&session, values, format, Layout::Tile));
        let builder = Matmul::of(&on_a.view, &on_b.view).unwrap().output_format(Format::F32);
        let plan = builder.beta(2.0).cores(2).plan(&session).unwrap();
        plan.execute([plan.command(&on_a.view, &on_b.view, &on_c.view).unwrap()]).unwrap();
        assert_eq!(on_c.read(), a.dot(&b) + c * 2.0, "{format}");

        // In tiles of one row, even one token can have gaps.
        let [w, x] = [[128, 64], [2, 32]].map(|shape| integers(&mut random, shape));
        let [on_x, on_y] = [(&x, format), (&Array2::zeros((2, 64)), Format::F32)]
            .map(|(values, format)| Gapped::new(&session, values, format, Layout::ShortTile(1)));
        let plan = Gemv::builder(&Weights::pack(&session, &w, format).unwrap(), 1);
        let plan = plan.output_format(Format::F32).cores(2).plan(&session).unwrap();
        let (token, y) = (on_x.view.reshape([64]).unwrap(), on_y.view.reshape([128]).unwrap());
        plan.execute([plan.command(&token, &y).unwrap()]).unwrap();
        assert_eq!(on_y.read().flatten(), w.dot(&x.flatten()), "{format}");
    }
}

#[test]
fn elementwise_ops_and_operators_take_views_with_gaps() {
    let (session, mut random) = (session(), Random(2));
    let values = integers(&mut random, [4, 1100]);
    let [x, y, z] = [(); 3].map(|()| Gapped::new(&session, &values, Format::F32, Layout::Row));
    let glue = Elementwise::builder(&x.view).cores(3).plan(&session).unwrap();
    let commands =
        [glue.fill(1.0, &y.view), glue.axpy(2.0, &x.view, &y.view), glue.copy(&y.view, &z.view)];
    glue.execute(commands.map(Result::unwrap)).unwrap();
    let sums = &values * 2.0 + 1.0;
    assert_eq!([y.read(), z.read()], [sums.clone(), sums.clone()]);

    let a = integers(&mut random, [4, 4]);
    let plan = Operator::builder(&a, 1100).beta(1.0).plan(&session).unwrap();
    plan.choose("looped").unwrap().run_into(&x.view, &z.view).unwrap();
    assert_eq!(z.read(), a.dot(&values) + sums);
}

#[test]
fn a_contraction_takes_views_with_gaps() {
    let (session, mut random) = (session(), Random(3));
    let plan =
        Contraction::builder(&integers(&mut random, [5, 5]), 32).cores(2).plan(&session).unwrap();
    let field = integers(&mut random, [32, 125]).into_shape_with_order([32, 5, 5, 5]).unwrap();
    let plain = plan.upload(&field).unwrap();
    let expected: Array4<f32> = plan.download(&plan.run(&plain, 1).unwrap()).unwrap();
    let [u, v] =
        [(); 2].map(|()| Gapped::new(&session, &plain.read().unwrap(), Format::F32, Layout::Row));
    plan.execute([plan.command(&u.view, 1, &v.view).unwrap()]).unwrap();
    assert_eq!(v.read().dim(), (8, 512));
    assert_eq!(plan.download::<f32>(&v.view).unwrap(), expected);
}

#[test]
fn ops_on_cores_of_their_own_follow_each_other_with_no_order_given() {
    let (session, mut random) = (session(), Random(4));
    let (a, rows) = (integers(&mut random, [64, 64]), integers(&mut random, [2, 9000]));
    let on_a = session.tensor(&a, Format::Bf16).unwrap();
    let product = Matmul::of(&on_a, &on_a).unwrap().output_format(Format::F32).cores(2);
    let product = product.plan(&session).unwrap();
    let (square, sum) = (product.output().unwrap(), product.output().unwrap());
    let swap = Operator::builder(&array![[0.0_f32, 1.0], [2.0, 0.0]], 9000).cores(2);
    let swap = swap.plan(&session).unwrap().choose("tensix").unwrap();
    let (b, c) = (swap.upload(&rows).unwrap(), swap.output().unwrap());
    let [tiles, in_rows] =
        [&square, &b].map(|like| Elementwise::builder(like).cores(2).plan(&session).unwrap());

    let load = Load::new(product.program()).and(&swap.program().on(2..4));
    let run = session.load(load.and(&tiles.program().on(4..6))).unwrap();
    let commands = [
        product.command(&on_a, &on_a, &square),
        tiles.axpy(3.0, &square, &sum),
        swap.command(&b, &c),
        in_rows.copy(&c, &b),
        swap.command(&b, &c),
        in_rows.fill(0.0, &b),
    ];
    run.submit_many(commands.map(Result::unwrap)).unwrap();
    run.drain(PATIENCE).unwrap();
    assert_eq!(sum.read::<f32, _>().unwrap(), a.dot(&a) * 3.0);
    assert_eq!(c.read::<f32, _>().unwrap(), rows * 2.0);
}
