use std::{collections::BTreeSet, fs};

use komorebi::{
    Fidelity, Format, Layout, Panels, Session, Tensor,
    ndarray::{Array1, Array2, ArrayView2, s},
    ops::{Gemv, Plan, Weights},
    pack,
};
use test_support::Random;

use super::reference::*;

/// A layer, with its weights transposed as the device has them.
struct Layer {
    weights: Weights,
    transposed: Array2<f64>,
    bias: Array1<f64>,
}

impl Layer {
    fn new(
        session: &Session,
        random: &mut Random,
        [n, k]: [usize; 2],
        format: Format,
        bias: bool,
    ) -> Self {
        let wide = Array2::from_shape_simple_fn((n, 2 * k), || random.real());
        let w = pick(random, &[wide.slice(s![.., ..k]), wide.slice(s![..;-1, ..;2])]);
        let transposed = session.tensor(w.t(), format).unwrap().read().unwrap();
        let mut weights = Weights::pack(session, w, format).unwrap();
        let mut values = Array1::zeros(n);
        if bias {
            values.mapv_inplace(|_| f64::from(3.0 * random.real() as f32));
            weights = weights.with_bias(&values).unwrap();
        }
        Self { weights, transposed, bias: values }
    }

    fn expect(&self, x: &Tensor, output: Format) -> Expected {
        let error = product_error(Fidelity::HiFi4, [x.format(), self.weights.format()]);
        let x: Array2<f64> = x.read().unwrap();
        let bias = self.bias.broadcast((x.nrows(), self.bias.len())).unwrap().to_owned();
        Expected::product((1.0, x.view(), self.transposed.view()), &bias, error, output)
    }
}

fn mistake(plan: &Gemv, x: &Tensor, expected: &Expected) -> Option<String> {
    let y = plan.output().unwrap();
    y.write_pages(0, &vec![0xFF; y.pages() * y.page_bytes()]).unwrap();
    plan.execute([plan.command(x, &y).unwrap()]).unwrap();
    expected.mistake(y.read().unwrap().view())
}

#[test]
fn layers_of_odd_shapes_for_any_tokens_are_within_the_bound() {
    let (session, mut random) = (session(), Random(1));
    for tokens in [1, 1, 1, 2, 3, 4, 5, 8, 9, 16, 17, 31, 32, 33, 70, 0] {
        let shape @ [_, k] = [1 + random.below(330), 1 + random.below(200)];
        let (format, bias) = (pick(&mut random, &FORMATS), random.below(2) == 0);
        let layer = Layer::new(&session, &mut random, shape, format, bias);
        let [input, output] = [(); 2].map(|()| pick(&mut random, &FORMATS[..2]));
        let builder = Gemv::builder(&layer.weights, tokens).input_format(input);
        let plan = builder.output_format(output).cores(1 + random.below(12));
        let plan = plan.plan(&session).unwrap();
        let x =
            with_bad_padding(&session, &numbers(&mut random, &[tokens, k]), input, plan.layout());
        let (expected, candidates) = (layer.expect(&x, output), plan.candidates());
        for candidate in [0, random.below(candidates.len())].map(|index| &candidates[index]) {
            let found = mistake(&plan.with(candidate).unwrap(), &x, &expected);
            assert_eq!(found, None, "{} with {candidate:?}", plan.key());
        }
    }
}

#[test]
fn every_candidate_is_within_the_bound() {
    let (session, mut random) = (session(), Random(2));
    let layer = Layer::new(&session, &mut random, [300, 420], Format::Bf16, true);
    let plan = Gemv::builder(&layer.weights, 3).output_format(Format::F32).plan(&session).unwrap();
    assert_eq!(plan.layout(), Layout::ShortTile(4));
    let x = plan.input(&numbers(&mut random, &[3, 420])).unwrap();
    let (expected, candidates) = (layer.expect(&x, Format::F32), plan.candidates());
    assert!(candidates.iter().any(|way| way.launch.split > 2 && way.name.ends_with("-both")));
    for candidate in candidates {
        assert_eq!(mistake(&plan.with(&candidate).unwrap(), &x, &expected), None, "{candidate:?}");
    }
}

#[test]
fn weights_in_a_wrong_order_fail_the_check() {
    let (session, mut random) = (session(), Random(3));
    let layer = Layer::new(&session, &mut random, [128, 128], Format::Bf16, false);
    let plan = Gemv::builder(&layer.weights, 1).plan(&session).unwrap();
    let x = plan.input(&numbers(&mut random, &[1, 128])).unwrap();
    let expected = layer.expect(&x, Format::Bf16);
    let is_right = |matrix: ArrayView2<'_, f64>, panels: Option<Panels>| {
        let bytes = pack(matrix, Format::Bf16, panels.unwrap()).unwrap();
        layer.weights.packed().write_pages(0, &bytes).unwrap();
        mistake(&plan, &x, &expected).is_none()
    };
    assert!(!is_right(layer.transposed.view(), Panels::of_columns(2, 2)));
    assert!(!is_right(layer.transposed.view(), Panels::of_rows(4, 1)));
    assert!(!is_right(layer.transposed.t(), Panels::of_columns(4, 1)));
    assert!(is_right(layer.transposed.view(), Panels::of_columns(4, 1)));
}

#[test]
fn a_write_to_the_packed_weights_reaches_a_gpus_own_candidates_and_all_others() {
    let session = session();
    let pack = |value| Weights::pack(&session, &Array2::from_elem((32, 32), value), Format::Bf16);
    let (weights, twos) = (pack(1.0).unwrap(), pack(2.0).unwrap());
    let plan = Gemv::builder(&weights, 1).plan(&session).unwrap();
    let x = plan.input(&Array1::<f32>::ones(32)).unwrap();
    weights.packed().write_pages(0, &twos.packed().read_pages(0..1).unwrap()).unwrap();
    assert_eq!(plan.run(&x).unwrap().read::<f32, _>().unwrap(), Array1::from_elem(32, 64.0));
}

#[test]
fn a_layer_with_no_inputs_gives_its_bias_and_one_token_needs_no_axis() {
    let (session, mut random) = (session(), Random(4));
    for n in [40, 0] {
        let layer = Layer::new(&session, &mut random, [n, 0], Format::F32, true);
        let plan = Gemv::builder(&layer.weights, 1).plan(&session).unwrap();
        let y = plan.run(&plan.input(&Array1::<f32>::zeros(0)).unwrap()).unwrap();
        assert_eq!(y.read::<f64, _>().unwrap(), layer.bias);
    }
}

#[test]
fn saved_weights_give_the_same_bits_and_a_spoilt_file_is_refused() {
    let (session, other, mut random) = (session(), session(), Random(5));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("layer");
    let x = numbers(&mut random, &[2, 70]);
    let apply = |session: &Session, weights: &Weights| -> Array2<f32> {
        let plan = Gemv::builder(weights, 2).plan(session).unwrap();
        plan.run(&plan.input(&x).unwrap()).unwrap().read().unwrap()
    };
    for (format, bias) in [(Format::Bfp4, false), (Format::Bf16, true)] {
        let weights = Layer::new(&session, &mut random, [290, 70], format, bias).weights;
        weights.save(&path).unwrap();
        assert_eq!(
            apply(&other, &Weights::load(&other, &path).unwrap()),
            apply(&session, &weights)
        );
        assert!(weights.save(folder.path().join("no/such")).is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    let whole = fs::read(&path).unwrap();
    let changed =
        |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    for (bytes, words) in [
        (Vec::new(), "not a file that"),
        (changed(0, b"PK"), "not a file that"),
        (changed(8, &[2]), "version 2 of its format"),
        (whole[..whole.len() - 1].to_vec(), "and the file has"),
        (changed(16, &[0xFF; 16]), "and the file has"),
        (changed(24, &[69]), "damaged"),
        (changed(999, &[!whole[999]]), "damaged"),
    ] {
        fs::write(&path, bytes).unwrap();
        let message = Weights::load(&other, &path).unwrap_err().to_string();
        assert!(message.contains(words), "`{message}` lacks `{words}`");
    }
}

#[test]
fn one_program_serves_all_layers_of_a_kind() {
    let (session, mut random) = (session(), Random(6));
    let [first, second] =
        [(); 2].map(|()| Layer::new(&session, &mut random, [50, 40], Format::Bf16, true));
    let plan = Gemv::builder(&first.weights, 2).layout(Layout::Tile).plan(&session).unwrap();
    let x = session.tensor(&numbers(&mut random, &[2, 40]), Format::Bf16).unwrap();
    let y = plan.output().unwrap();
    plan.execute([plan.with_weights(&second.weights).unwrap().command(&x, &y).unwrap()]).unwrap();
    assert_eq!(second.expect(&x, Format::Bf16).mistake(y.read().unwrap().view()), None);
}

#[test]
fn what_does_not_suit_a_layer_is_refused_with_both_sides_named() {
    let (session, elsewhere) = (session(), session());
    let w = Array2::<f32>::zeros((5, 7));
    let weights = Weights::pack(&session, &w, Format::Bf16).unwrap();
    let builder = || Gemv::builder(&weights, 2);
    let plan = builder().plan(&session).unwrap();
    let foreign = builder().plan(&elsewhere).unwrap();
    let x = Array2::<f32>::zeros((2, 7));
    let singles = Weights::pack(&session, &w, Format::F32).unwrap();
    let refusals = [
        (plan.with_shape(&singles, 2).err(), "for weights of bf16, and these are of f32"),
        (plan.with_shape(&weights, 3).err(), "hold all the rows"),
        (plan.input(&w).err(), "X of shape [5, 7] does not suit W of shape [5, 7]"),
        (weights.with_bias(&[1.0][..]).err(), "shape [1] does not suit W of shape [5, 7]"),
        (plan.run(&session.tensor(&x, Format::Bf16).unwrap()).err(), "`Layout::ShortTile(2)`"),
        (Weights::pack(&session, &w, Format::I32).err(), "not i32"),
        (builder().input_format(Format::Bfp8).plan(&session).err(), "not bfp8"),
        (builder().layout(Layout::ShortTile(1)).plan(&session).err(), "hold all the rows"),
        (plan.with_weights(&weights.with_bias(w.column(0)).unwrap()).err(), "with no bias"),
        (foreign.run(&foreign.input(&x).unwrap()).err(), "another session"),
    ];
    for (error, words) in refusals {
        let message = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(words), "`{message}` lacks `{words}`");
    }
}

#[test]
fn a_gpus_own_candidates_are_within_the_bound_and_no_other_target_has_them() {
    let (session, mut random) = (session(), Random(7));
    let mut names = BTreeSet::new();
    for (tokens, shape, bias, output, cores) in [
        (1, [290, 70], false, Format::Bf16, 2),
        (13, [40, 790], true, Format::F32, 7),
        (29, [70, 650], true, Format::Bf16, 1),
        (33, [290, 40], true, Format::F32, 3),
    ] {
        let layer = Layer::new(&session, &mut random, shape, Format::Bf16, bias);
        let plan = Gemv::builder(&layer.weights, tokens).output_format(output).cores(cores);
        let (plan, x) = (plan.plan(&session).unwrap(), numbers(&mut random, &[tokens, shape[1]]));
        let x = with_bad_padding(&session, &x, Format::Bf16, plan.layout());
        let expected = layer.expect(&x, output);
        for way in plan.candidates().into_iter().filter(|way| way.name.starts_with("mma-")) {
            assert_eq!(mistake(&plan.with(&way).unwrap(), &x, &expected), None, "{way:?}");
            names.insert(way.name);
        }
    }
    let all = ["1x1", "1x2", "2x2", "4x2", "4x4", "split-1x1", "split-1x2"];
    let offered = session.cuda_architecture().map(|_| all.map(|name| format!("mma-{name}")));
    assert_eq!(names, offered.into_iter().flatten().collect());
}
