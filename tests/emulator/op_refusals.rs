//! Bad input to the ops. None of it reaches a compiler.

use komorebi::{
    Format, Layout, Result,
    ndarray::{Array2, Array4, Array5, array},
    ops::{
        Coefficient, Contraction, Elementwise, Fields, GatherScatter, Helmholtz, Matmul, Operator,
        OperatorMethod, View,
    },
    solver::{ConjugateGradients, System},
};
use test_support::emulator;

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
    refused(builder().alpha(f64::NAN).plan(&session), &["alpha cannot be `NaN`"]);
    refused(builder().beta(f64::INFINITY).plan(&session), &["beta cannot be `inf`"]);
    let single = || Operator::builder(&array![[1_f32, 1e-30]], 4);
    refused(single().beta(1e-40).plan(&session), &["beta cannot be `1e-40`"]);
    refused(single().alpha(1e-50).plan(&session), &["1e-50 times 1e0", "all its digits"]);
    assert_eq!(single().alpha(1e-30).plan(&session).unwrap().metadata().entries, 1);
    refused(builder().cores(0).plan(&session), &["cores", "1 to"]);
    refused(Operator::builder(&array![[f32::NAN]], 4).plan(&session), &["entry [0, 0]"]);
    refused(Operator::builder(&array![[1.0]], usize::MAX).plan(&session), &["4 GiB"]);
    refused(Operator::builder(&Array2::<f32>::zeros((1 << 40, 0)), 1).plan(&session), &["2^20"]);
    refused(Operator::from_entries([2, 3], [(0, 3, 1.0)], 1).plan(&session), &["no entry [0, 3]"]);
    refused(Operator::from_entries([1 << 20; 2], [(5, 7, 1.0)], 1).plan(&session), &["fit in L1"]);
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
fn a_tensor_of_the_right_size_that_was_packed_in_another_way_is_refused() {
    let session = emulator().open().unwrap();
    // Two rows of two panels each have the same shape in both layouts.
    let builder = Operator::builder(&Array2::<f64>::eye(2), 1024);
    let [rows, panels] = [false, true].map(|on| builder.clone().panels(on).plan(&session).unwrap());
    let matrix = Array2::<f64>::ones((2, 1024));
    let [in_rows, in_panels] = [&rows, &panels].map(|plan| plan.upload(&matrix).unwrap());
    assert_eq!(in_rows.shape(), in_panels.shape());
    refused(panels.run(&in_rows), &["holds a matrix in rows", "takes panels"]);
    refused(rows.run(&in_panels), &["[2, 1024] in panels", "takes rows"]);
    refused(rows.download::<f64>(&in_panels), &["takes rows"]);
    let plain = session.tensor_in(&matrix, Format::F64, Layout::Row).unwrap();
    refused(panels.run(&plain), &["shape of a matrix in rows"]);
    let glue = Elementwise::builder(&in_panels).plan(&session).unwrap();
    refused(glue.copy(&in_rows, &glue.output().unwrap()), &["in rows", "in panels"]);

    let baked = Operator::builder(&array![[2.0]], 3).panels(true).bake_columns(true);
    let baked = baked.plan(&session).unwrap();
    let five = baked.upload(&Array2::<f64>::ones((1, 5))).unwrap();
    refused(baked.run(&five), &["3 columns baked in", "[1, 5]"]);
    assert_eq!(panels.download::<f64>(&five).unwrap().dim(), (1, 5));

    let contraction =
        |lx, elements| Contraction::builder(&Array2::<f64>::eye(lx), elements).plan(&session);
    let u = contraction(5, 16).unwrap().output().unwrap();
    for (lx, elements) in [(8, 4), (5, 15), (4, 32)] {
        let other = contraction(lx, elements).unwrap();
        assert_eq!(other.output().unwrap().shape(), u.shape());
        refused(other.run(&u, 0), &["holds a field of 16 elements with LX = 5"]);
        refused(other.download::<f64>(&u), &[&format!("{elements} elements with LX = {lx}")]);
    }
}

#[test]
fn views_that_overlap_in_part_are_refused_and_those_that_are_apart_are_not() {
    let session = emulator().open().unwrap();
    let halves = |shape: [usize; 2], layout| {
        let (whole, step) = (session.zeros_in(shape, Format::F32, layout).unwrap(), shape[0] / 4);
        [0, 1, 2].map(|first| whole.slice(0, first * step..(first + 2) * step).unwrap())
    };
    let [top, middle, bottom] = halves([128, 64], Layout::Tile);
    let product = Matmul::of(&top, &top).unwrap().plan(&session).unwrap();
    refused(product.command(&top, &top, &middle), &["overwritten while it is read"]);
    assert!(product.command(&top, &top, &bottom).is_ok());
    let glue = Elementwise::builder(&top).plan(&session).unwrap();
    refused(glue.copy(&top, &middle), &["X and Y overlap in part", "the same view for both"]);
    refused(glue.axpy(1.0, &middle, &top), &["X and Y overlap in part"]);
    assert!(glue.axpy(1.0, &top, &top.slice(0, ..).unwrap()).is_ok());

    let [top, middle, bottom] = halves([4, 512], Layout::Row);
    let contraction = Contraction::builder(&Array2::<f32>::eye(8), 2).plan(&session).unwrap();
    refused(contraction.command(&top, 0, &middle), &["U and V overlap in part"]);
    assert!(contraction.command(&top, 0, &bottom).is_ok());
    let operator = Operator::builder(&array![[2.0_f32]], 512).plan(&session).unwrap();
    let row = |tensor, row| View::of(tensor).rows(row..row + 1);
    refused(operator.command(row(&top, 1), row(&middle, 0)), &["overwritten while it is read"]);
    assert!(operator.command(row(&top, 1), row(&middle, 1)).is_ok());
}

#[test]
fn a_value_too_large_for_f32_is_refused_at_its_own_index() {
    let session = emulator().open().unwrap();
    let panels = Operator::builder(&Array2::<f32>::eye(2), 2).panels(true).plan(&session).unwrap();
    refused(panels.upload(&array![[0.0, 1.0], [1e60, 2.0]]), &["element [1, 0]", "f32"]);
    let contraction = Contraction::builder(&Array2::<f32>::eye(2), 3).plan(&session).unwrap();
    let mut u = Array4::zeros([3, 2, 2, 2]);
    u[[2, 1, 0, 1]] = -1e60;
    refused(contraction.upload(&u), &["element [2, 1, 0, 1]"]);
}

#[test]
fn a_broadcast_view_larger_than_any_memory_is_refused() {
    let (session, one) = (emulator().open().unwrap(), array![1.0]);
    let panels = Operator::builder(&array![[1.0]], 1).panels(true).plan(&session).unwrap();
    refused(panels.upload(one.broadcast((1, 1 << 50)).unwrap()), &["on the host"]);
    let contraction = Contraction::builder(&array![[1.0]], 1 << 50).plan(&session).unwrap();
    refused(contraction.upload(one.broadcast((1 << 50, 1, 1, 1)).unwrap()), &["on the host"]);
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
    refused(plan((46, 46)), &["LX = 46", "L1"]);
    refused(Contraction::builder(&array![[f64::NAN]], 1).plan(&session), &["entry [0, 0] of D"]);
    let plan = plan((2, 2)).unwrap();
    refused(plan.upload(&Array4::<f64>::zeros([3, 2, 2, 4])), &["[3, 2, 2, 4]", "[3, 2, 2, 2]"]);
    let (u, v) = (plan.output().unwrap(), plan.output().unwrap());
    refused(plan.command(&u, 3, &v), &["axis", "`3`"]);
    refused(plan.gradient_command(&u, [&v, &u, &v]), &["same output"]);
    let plain = session.zeros_in([3, 2, 2, 2], Format::F64, Layout::Row).unwrap();
    refused(plan.command(&plain, 0, &v), &["[1, 512]", "[3, 2, 2, 2]"]);
    let huge = Contraction::builder(&array![[1.0]], usize::MAX).plan(&session).unwrap();
    assert!(huge.output().is_err());
}

#[test]
fn a_helmholtz_operators_bad_input_is_named() {
    let session = emulator().open().unwrap();
    let plan = |lx| Helmholtz::builder(&Array2::<f32>::eye(lx), 3).plan(&session);
    refused(plan(17), &["LX = 17", "up to 16"]);
    let (plan, other) = (plan(2).unwrap(), plan(3).unwrap());
    let mut g = Array5::<f64>::zeros([6, 3, 2, 2, 2]);
    refused(other.upload_factors(&g), &["[6, 3, 2, 2, 2]", "[6, 3, 3, 3, 3]"]);
    let factors = plan.upload_factors(&g).unwrap();
    refused(other.run(&other.output().unwrap(), &factors), &["factor of G", "LX = 2", "LX = 3"]);
    let factors = factors.with_mass(other.output().unwrap());
    refused(plan.run(&plan.output().unwrap(), &factors), &["the mass", "LX = 2", "LX = 3"]);
    g[[4, 2, 1, 0, 1]] = 1e60;
    refused(plan.upload_factors(&g), &["element [4, 2, 1, 0, 1]"]);
}

#[test]
fn bad_input_to_arithmetic_on_fields_is_named() {
    let session = emulator().open().unwrap();
    refused(Fields::builder(1, 0).plan(&session), &["LX", "1 or more"]);
    refused(Fields::builder(1, usize::MAX).plan(&session), &["must fit in L1"]);
    refused(Fields::builder(1, 2).format(Format::Bf16).plan(&session), &["f32 or f64"]);
    refused(Fields::builder(1, 2).cores(0).plan(&session), &["cores", "1 to 120"]);
    let [fields, other] = [3, 4].map(|count| Fields::builder(count, 2).plan(&session).unwrap());
    let (x, y, one) =
        (fields.output().unwrap(), other.output().unwrap(), fields.scalar(1.0).unwrap());
    refused(fields.dot(&x, &y, None, &one), &["Y holds", "4 elements", "3 elements"]);
    refused(fields.norm(&x, None, &x), &["the result must be [1]", "[1, 512]"]);
    refused(fields.scale(Coefficient::ratio(&one, &x), &x, &x), &["a scalar of a must be [1]"]);
    refused(fields.combine(1.0, &x, f64::NAN, &x, &x), &["b", "NaN"]);
    refused(
        fields.write(&x, &Array4::<f64>::ones([4, 2, 2, 2])),
        &["[4, 2, 2, 2]", "[3, 2, 2, 2]"],
    );
}

#[test]
fn a_bad_numbering_is_refused_with_its_index() {
    let session = emulator().open().unwrap();
    let mut numbering = Array4::<i64>::zeros([3, 2, 2, 2]);
    for number in [-1, 10] {
        numbering[[2, 1, 0, 1]] = number;
        let parts = ["point [2, 1, 0, 1]", &format!("number {number}"), "10 nodes"];
        refused(GatherScatter::builder(&numbering, 10).plan(&session), &parts);
    }
    let masked = GatherScatter::builder(&numbering, 11).mask(&Array4::from_elem([2; 4], true));
    refused(masked.plan(&session), &["the mask", "[2, 2, 2, 2]", "[3, 2, 2, 2]"]);
    let zeros =
        |shape: [usize; 4]| GatherScatter::builder(&Array4::<u8>::zeros(shape), 1).plan(&session);
    refused(zeros([3, 2, 2, 4]), &["[3, 2, 2, 4]", "[elements, LX, LX, LX]"]);
    refused(zeros([200, 8, 8, 8]), &["all their copies must fit"]);
}

#[test]
fn a_solvers_bad_input_is_named() {
    let session = emulator().open().unwrap();
    let numbering = Array4::from_shape_fn([3, 1, 1, 1], |(e, ..)| e);
    let assembly = &GatherScatter::builder(&numbering, 3).plan(&session).unwrap();
    let fields = &Fields::builder(3, 1).plan(&session).unwrap();
    let [b, x] = &[(); 2].map(|()| fields.output().unwrap());
    let scalar = &fields.scalar(0.0).unwrap();
    let load = |b, diagonal: &Array4<f64>| {
        ConjugateGradients::record(System { fields, assembly, b, x }, diagonal, |step, p, w| {
            step.call(fields.scale(1.0, p, w)?);
            Ok(())
        })
    };
    let ones = Array4::ones([3, 1, 1, 1]);
    refused(
        load(b, &Array4::ones([2, 1, 1, 1])),
        &["the diagonal", "[2, 1, 1, 1]", "[3, 1, 1, 1]"],
    );
    refused(
        load(b, &numbering.mapv(|e| 1.0 - e as f64)),
        &["is 0 at point [1, 0, 0, 0]", "positive"],
    );
    refused(load(x, &ones), &["B and X are one tensor"]);
    let narrow = &GatherScatter::builder(&numbering, 3).format(Format::F32).plan(&session).unwrap();
    let mixed =
        ConjugateGradients::record(System { fields, assembly: narrow, b, x }, &ones, |_, _, _| {
            Ok(())
        });
    refused(mixed, &["`fields` is for [3, 1, 1, 1] of f64", "`assembly` for [3, 1, 1, 1] of f32"]);
    refused(load(scalar, &ones), &["B must be [1, 512]"]);
    refused(load(b, &ones).unwrap().solve(f64::NAN, 1, |_, _| ()), &["the tolerance", "NaN"]);
}
