//! Every candidate is held to this: a point of V is within `(LX + 2) u S` of the exact answer, where
//! `u` is the format's roundoff and `S` sums the magnitudes of its products.

use komorebi::{
    Format, Load,
    ndarray::{Array2, Array4, ShapeBuilder, s},
    ops::{Contraction, Plan, Tuner, Verdict},
};
use test_support::{PATIENCE, Random, any_target, call};

use super::exact::{dot, elements_past_a_row, numbers, roundoff, sizes, spoil_padding};

fn check(d: &Array2<f64>, u: &Array4<f64>, axis: usize, v: &Array4<f64>, format: Format) {
    assert_eq!(v.dim(), u.dim());
    let (lx, u) = (d.nrows(), u.as_standard_layout());
    let (d, u, step) = (d.as_slice().unwrap(), u.as_slice().unwrap(), lx.pow(axis as u32));
    for (point, found) in v.iter().enumerate() {
        let along = point / step % lx;
        let first = point - along * step;
        let (exact, weight) = dot((0..lx).map(|l| (d[along * lx + l], u[first + l * step])));
        let bound = (lx + 2) as f64 * roundoff(format) * weight;
        assert!(
            (found - exact).abs() <= bound,
            "LX {lx}, axis {axis}, {point}: {found}, not {exact}"
        );
    }
}

#[test]
fn every_candidate_is_within_the_bound_for_each_axis_and_for_the_gradient() {
    let (session, mut random) = (any_target().open().unwrap(), Random(1));
    for (lx, format) in sizes().into_iter().chain([(17, Format::F64)]) {
        let d = numbers(&mut random, [lx, lx], Format::F64);
        let elements = if lx > 12 { 2 } else { elements_past_a_row(&mut random, lx) };
        let u = numbers(&mut random, [elements, lx, lx, lx].set_f(lx % 2 == 0), format);
        let plan = Contraction::builder(&d, elements).format(format).cores(3);
        let plan = plan.plan(&session).unwrap();
        let input = plan.upload(&u).unwrap();
        let gradient = plan.gradient(&input).unwrap().map(|v| plan.download(&v).unwrap());
        (0..3).for_each(|axis| check(&d, &u, axis, &gradient[axis], format));

        let first_is_mma = plan.candidate().name == "mma";
        for candidate in plan.candidates() {
            let plan = plan.with(&candidate).unwrap();
            let run = session.load(Load::new(plan.program()).deadline(PATIENCE)).unwrap();
            for (axis, expected) in gradient.iter().enumerate() {
                let v = plan.upload(&u).unwrap();
                let from = if random.below(2) == 0 { &v } else { &input };
                let command = plan.command(from, axis, &v).unwrap();
                call(&run, command.cores(0..1 + random.below(3))).unwrap();
                let v = plan.download::<f64>(&v).unwrap();
                // Tensor cores sum in an order of their own.
                if first_is_mma {
                    check(&d, &u, axis, &v, format);
                } else {
                    assert!(v == expected, "{candidate:?}, LX {lx}");
                }
            }
        }
    }
}

#[test]
fn a_nan_stays_in_its_own_element_and_one_in_the_padding_does_no_harm() {
    let (session, mut random) = (any_target().open().unwrap(), Random(2));
    for lx in [2, 3, 4, 5, 9] {
        let d = numbers(&mut random, [lx, lx], Format::F64);
        let mut u = numbers(&mut random, [5, lx, lx, lx], Format::F64);
        u.slice_mut(s![0, .., .., ..]).fill(f64::NAN);
        let plan = Contraction::builder(&d, 5).plan(&session).unwrap();
        let input = plan.upload(&u).unwrap();
        spoil_padding(&input);
        let rest = |all: &Array4<f64>| all.slice(s![1.., .., .., ..]).to_owned();
        for (axis, v) in plan.gradient(&input).unwrap().iter().enumerate() {
            check(&d, &rest(&u), axis, &rest(&plan.download(v).unwrap()), Format::F64);
        }
    }
}

#[test]
fn every_candidate_can_transpose_and_accumulate_even_in_place() {
    let (session, mut random) = (any_target().open().unwrap(), Random(5));
    // Sums of small whole numbers are exact.
    let mut whole = |_| random.below(9) as f64 - 4.0;
    let d = Array2::from_shape_fn([5, 5], |(i, _)| whole(i));
    let u = Array4::from_shape_fn([9, 5, 5, 5], |(e, ..)| whole(e));
    let plan = Contraction::builder(&d, 9).transpose(true).accumulate(true).cores(2);
    let plan = plan.plan(&session).unwrap();
    for candidate in plan.candidates() {
        let plan = plan.with(&candidate).unwrap();
        let all = [(); 3].map(|()| plan.upload(&u).unwrap());
        plan.execute([plan.gradient_command(&all[1], all.each_ref()).unwrap()]).unwrap();
        for (axis, v) in all.iter().enumerate() {
            let added = plan.download::<f64>(v).unwrap() - &u;
            check(&d.t().as_standard_layout().into_owned(), &u, axis, &added, Format::F64);
        }
    }
}

#[test]
fn no_elements_give_no_elements() {
    let plan = Contraction::builder(&Array2::<f64>::eye(4), 0);
    let plan = plan.plan(&any_target().open().unwrap()).unwrap();
    let u = plan.upload(&Array4::<f64>::zeros([0, 4, 4, 4])).unwrap();
    assert_eq!(plan.download::<f64>(&plan.gradient(&u).unwrap()[2]).unwrap().dim(), (0, 4, 4, 4));
}

#[test]
fn the_tuner_finds_all_candidates_right() {
    let (session, folder) = (any_target().open().unwrap(), tempfile::tempdir().unwrap());
    for (lx, accumulates) in [(3, false), (5, true), (9, false)] {
        let d = numbers(&mut Random(3), [lx, lx], Format::F64);
        let plan = Contraction::builder(&d, 20).accumulate(accumulates).plan(&session).unwrap();
        let tuning = Tuner::new().records(folder.path()).repeats(1).tune(&plan).unwrap();
        let (best, all) = (tuning.best, tuning.outcomes);
        assert!(all.iter().all(|one| matches!(one.verdict, Verdict::Timed(_))), "{all:?}");
        assert!(best.is_some());
    }
}

#[test]
fn a_gpus_own_candidates_are_within_the_bound_beside_nans_and_no_other_target_has_them() {
    let (session, mut random) = (any_target().open().unwrap(), Random(4));
    let architecture = session.cuda_architecture();
    for (lx, format) in [(8, Format::F64), (5, Format::F64), (3, Format::F64), (2, Format::F32)] {
        // A warp takes more blocks than its ring holds, or where they have many elements only a few.
        let (d, elements) = (numbers(&mut random, [lx, lx], Format::F64), 49 - lx);
        let mut u = numbers(&mut random, [elements, lx, lx, lx], format);
        u.slice_mut(s![0, .., .., ..]).fill(f64::NAN);
        let plan = Contraction::builder(&d, elements).format(format).cores(2);
        let plan = plan.plan(&session).unwrap();
        let rest = |all: &Array4<f64>| all.slice(s![1.., .., .., ..]).to_owned();
        let tensor_cores = format == Format::F64 && matches!(architecture, Some(80 | 90));
        for (name, offered) in [("mma", tensor_cores), ("fma", architecture.is_some())] {
            assert_eq!(plan.choose(name).is_ok(), offered, "{name}");
            let Ok(plan) = plan.choose(name) else { continue };
            let input = plan.upload(&u).unwrap();
            spoil_padding(&input);
            let outputs = [&input, &plan.output().unwrap(), &plan.output().unwrap()];
            plan.execute([plan.gradient_command(&input, outputs).unwrap()]).unwrap();
            for (axis, v) in outputs.into_iter().enumerate() {
                check(&d, &rest(&u), axis, &rest(&plan.download(v).unwrap()), format);
            }
        }
    }
}

#[test]
fn a_command_waits_for_the_one_before_it() {
    let session = any_target().open().unwrap();
    let plan = Contraction::builder(&(Array2::<f32>::eye(4) * 2.0), 1).plan(&session).unwrap();
    let u = plan.upload(&Array4::<f32>::ones((1, 4, 4, 4))).unwrap();
    plan.execute([0, 1].map(|axis| plan.command(&u, axis, &u).unwrap())).unwrap();
    assert_eq!(plan.download::<f32>(&u).unwrap(), Array4::from_elem((1, 4, 4, 4), 4.0));
}
