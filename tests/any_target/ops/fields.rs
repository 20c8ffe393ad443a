//! Arithmetic on fields, and the gather-scatter.

use std::collections::HashMap;

use komorebi::{
    Command, Format, Session, Tensor,
    ndarray::{Array4, Zip},
    ops::{Coefficient, Fields, GatherScatter},
};
use test_support::{Random, any_target};

use super::exact::{dot, elements_past_a_row, numbers, roundoff, sizes, spoil_padding};

fn session() -> Session {
    any_target().open().unwrap()
}

fn upload(fields: &Fields, field: &Array4<f64>) -> Tensor {
    let tensor = fields.upload(field).unwrap();
    spoil_padding(&tensor);
    tensor
}

/// Runs the command that sets a scalar.
fn reduce(fields: &Fields, command: impl Fn(&Tensor) -> komorebi::Result<Command>) -> f64 {
    let result = fields.scalar(f64::NAN).unwrap();
    fields.execute([command(&result).unwrap()]).unwrap();
    fields.value(&result).unwrap()
}

fn check_arithmetic(session: &Session, random: &mut Random, shape: [usize; 4], format: Format) {
    let fields = Fields::builder(shape[0], shape[1]).format(format).cores(3).plan(session).unwrap();
    let [x, y, m] = [(); 3].map(|()| numbers(random, shape, format));
    let [tx, ty, tm] = [&x, &y, &m].map(|field| upload(&fields, field));
    let [six, eight] = [6.0, 8.0].map(|value| fields.scalar(value).unwrap());
    let z = fields.output().unwrap();
    let check =
        |name: &str, command: komorebi::Result<Command>, terms: fn(f64, f64, f64) -> [f64; 2]| {
            fields.execute([command.unwrap()]).unwrap();
            Zip::from(&fields.download::<f64>(&z).unwrap()).and(&x).and(&y).and(&m).for_each(
                |z, &x, &y, &m| {
                    let [a, b] = terms(x, y, m);
                    let bound = 4.0 * roundoff(format) * (a.abs() + b.abs());
                    assert!(
                        (z - (a + b)).abs() <= bound,
                        "{name} of {shape:?} in {format}: {z}, not {}",
                        a + b
                    );
                },
            );
        };
    let ratio = Coefficient::ratio(&six, &eight);
    check("combine", fields.combine(-ratio, &tx, &eight, &ty, &z), |x, y, _| [-0.75 * x, 8.0 * y]);
    check("product", fields.product(&tm, &tx, &z), |x, _, m| [m * x, 0.0]);
    check("scale", fields.scale(-0.5, &ty, &z), |_, y, _| [-0.5 * y, 0.0]);
    check("in place", fields.product_plus(&tm, &tx, ratio, &z, &z), |x, y, m| [m * x, -0.375 * y]);

    let bound = 80.0 * roundoff(format);
    for weights in [None, Some(&tm)] {
        let weighed = if weights.is_some() { &x * &m } else { x.clone() };
        let (exact, size) = dot(weighed.into_iter().zip(y.iter().copied()));
        let found = reduce(&fields, |result| fields.dot(&tx, &ty, weights, result));
        assert!(
            (found - exact).abs() <= bound * size,
            "{shape:?} in {format}: {found}, not {exact}"
        );
    }
    let exact = dot(x.iter().map(|&x| (x, x))).0.sqrt();
    let found = reduce(&fields, |result| fields.norm(&tx, None, result));
    assert!((found - exact).abs() <= bound * exact, "{shape:?} in {format}: {found}, not {exact}");
}

#[test]
fn arithmetic_is_within_its_bounds_for_each_lx_whatever_the_padding_holds() {
    let (session, mut random) = (session(), Random(1));
    for (lx, format) in sizes() {
        let elements = elements_past_a_row(&mut random, lx);
        check_arithmetic(&session, &mut random, [elements, lx, lx, lx], format);
    }
}

#[test]
fn arithmetic_on_a_few_elements_or_none_is_within_its_bounds() {
    let (session, mut random) = (session(), Random(2));
    for elements in [0, 5] {
        check_arithmetic(&session, &mut random, [elements, 5, 5, 5], Format::F32);
    }
}

#[test]
fn a_dot_product_has_the_same_bits_on_every_run_and_any_cores() {
    let mut random = Random(3);
    // There are more items than runs of them.
    let [x, y] =
        [(); 2].map(|()| numbers(&mut random, [4500, 8, 8, 8], Format::F32).mapv(|it| it as f32));
    let mut all = Vec::new();
    for (seed, cores) in [(1, 1), (2, 7), (3, 7), (4, 120)] {
        let session = any_target().schedule_seed(seed).open().unwrap();
        let fields =
            Fields::builder(4500, 8).cores(cores.min(session.cores())).plan(&session).unwrap();
        let [x, y] = [&x, &y].map(|field| fields.upload(field).unwrap());
        for some in [cores.min(session.cores()), cores.min(5)] {
            all.push(reduce(&fields, |result| {
                Ok(fields.dot(&x, &y, None, result)?.cores(0..some))
            }));
        }
    }
    let (exact, size) = dot(x.iter().zip(&y).map(|(&x, &y)| (x.into(), y.into())));
    assert!((all[0] - exact).abs() < 1e-15 * size && all.iter().all(|&it| it == all[0]), "{all:?}");
}

#[test]
fn a_norm_is_right_where_squares_overflow_or_underflow_and_keeps_a_nan() {
    let session = session();
    for (format, most) in [(Format::F32, 1e36), (Format::F64, 1e305)] {
        let fields = Fields::builder(3, 8).format(format).cores(2).plan(&session).unwrap();
        let norm = |sizes: [f64; 3]| {
            let x =
                fields.upload(&Array4::from_shape_fn([3, 8, 8, 8], |(e, ..)| sizes[e])).unwrap();
            reduce(&fields, |result| fields.norm(&x, None, result)) / 512_f64.sqrt()
        };
        // Each element is summed on its own, so these mix all the ranges of sums.
        let mut size: f64 = most;
        while size > 1.0 / most {
            let found = norm([0.6 * size, 0.0, -0.8 * size]);
            assert!(
                (found / size - 1.0).abs() < 100.0 * roundoff(format),
                "{found:e}, not {size:e}"
            );
            size /= most.powf(0.01);
        }
        assert!((norm([most, 1.0, 1.0 / most]) / most - 1.0).abs() < 1e-5);
        assert!(norm([most, f64::NAN, 0.0]).is_nan());
        assert_eq!([norm([0.0; 3]), norm([1.0, f64::INFINITY, 0.0])], [0.0, f64::INFINITY]);
    }
}

#[test]
fn a_mask_or_a_weight_of_0_clears_even_a_nan() {
    let fields = Fields::builder(4, 1).plan(&session()).unwrap();
    let field = |values: [f64; 4]| Array4::from_shape_vec([4, 1, 1, 1], values.into()).unwrap();
    let [m, x] = [[0.0, 1.0, -2.0, 0.0], [f64::NAN, 3.0, 4.0, 5.0]]
        .map(|it| fields.upload(&field(it)).unwrap());
    let huge = fields.upload(&field([1e200, 3.0, 0.0, f64::NAN])).unwrap();
    let tiny = fields.upload(&field([0.0, 1e-290, 0.0, 0.0])).unwrap();
    let norm = reduce(&fields, |result| fields.norm(&huge, Some(&tiny), result));
    assert!((norm / 3e-145 - 1.0).abs() < 1e-15, "{norm:e}");
    fields.execute([fields.mask(&m, &x, &x).unwrap()]).unwrap();
    assert_eq!(fields.download::<f64>(&x).unwrap(), field([0.0, 3.0, 4.0, 0.0]));
}

#[test]
fn a_tested_scalar_gives_its_size_only_while_it_is_finite_and_above_the_limit() {
    let session = session();
    let fields = Fields::builder(1, 1).cores(2).plan(&session).unwrap();
    let (run, to) = (session.load(fields.program()).unwrap(), fields.scalar(0.0).unwrap());
    let cases = [
        (-3.0, 2.0, 3_f32.to_bits()),
        (2.0, 2.0, 0),
        (1e-200, 0.0, 1),
        (f64::NAN, 0.0, 0),
        (f64::INFINITY, 0.0, 0),
    ];
    for (value, limit, result) in cases {
        let command = fields.assign_and_test(&fields.scalar(value).unwrap(), &to, limit).unwrap();
        assert_eq!(test_support::call(&run, command).unwrap().result(), Some(result), "{value}");
        assert_eq!(fields.value(&to).unwrap().to_bits(), value.to_bits());
    }
}

/// Sums in the order of the points have the bits that the device must give.
fn check_gather_scatter(
    session: &Session,
    random: &mut Random,
    numbering: &Array4<usize>,
    format: Format,
) {
    let (elements, lx, ..) = numbering.dim();
    let x = numbers(random, numbering.dim(), format);
    let fixed = x.mapv(|_| random.below(20) == 0);
    let mut sums = HashMap::<usize, Option<f64>>::new();
    for ((&number, x), &fixed) in numbering.iter().zip(&x).zip(&fixed) {
        let add = |sum: f64| {
            if format == Format::F32 { (sum as f32 + *x as f32).into() } else { sum + x }
        };
        let sum = sums.entry(number).or_insert(Some(0.0));
        *sum = sum.filter(|_| !fixed).map(add);
    }
    let expected = numbering.map(|number| sums[number].unwrap_or(0.0));

    let builder = GatherScatter::builder(numbering, usize::MAX).mask(&fixed).format(format);
    let plan = builder.cores(1 + random.below(3)).plan(session).unwrap();
    let fields = Fields::builder(elements, lx).format(format).plan(session).unwrap();
    let x = upload(&fields, &x);
    let y = plan.run(&x).unwrap();
    let run = session.load(plan.program()).unwrap();
    for command in plan.commands(&x, &x).unwrap() {
        test_support::call(&run, command).unwrap();
    }
    for found in [x, y] {
        assert!(fields.download::<f64>(&found).unwrap() == expected, "LX {lx} in {format}");
    }
}

#[test]
fn a_gather_scatter_of_a_random_numbering_sums_in_order_for_each_lx() {
    let (session, mut random) = (session(), Random(4));
    for (lx, format) in sizes() {
        let shape = [elements_past_a_row(&mut random, lx), lx, lx, lx];
        let nodes = shape.iter().product::<usize>() / (1 + random.below(3));
        let numbering = Array4::from_shape_simple_fn(shape, || random.below(nodes) << 30);
        check_gather_scatter(&session, &mut random, &numbering, format);
    }
}

#[test]
fn a_gather_scatter_takes_a_regular_mesh_one_node_for_all_and_no_elements() {
    let (session, mut random) = (session(), Random(5));
    let rod = Array4::from_shape_fn([700, 4, 4, 4], |(e, k, j, i)| (3 * e + i) * 16 + 4 * k + j);
    for numbering in [rod, Array4::zeros([30, 3, 3, 3]), Array4::zeros([0, 3, 3, 3])] {
        check_gather_scatter(&session, &mut random, &numbering, Format::F64);
    }
}
