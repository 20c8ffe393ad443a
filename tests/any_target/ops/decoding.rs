//! A decoder's ops, each against plain f64 on the values that the device holds.

use komorebi::{
    Command, Error, Format, Layout, Program, Session, Tensor,
    ndarray::{Array1, Array2, Array3, ArrayD, ArrayView2, Axis, Ix2, s},
    ops::{Aim, ArgMax, Attention, Embedding, FusedGemv, Heads, KvCache, RmsNorm, Rotary, Weights},
};
use test_support::{Random, call};

use super::reference::{numbers, session, with_bad_padding};

/// Half a unit in the last place of a bf16, and a little for the steps before its rounding.
const ROUNDING: f64 = 1.0 / 200.0;

fn layout(tokens: usize) -> Layout {
    if tokens == 1 { Layout::ShortTile(1) } else { Layout::Tile }
}

/// Numbers from -1 to 1 that are exact in bf16.
fn exact(random: &mut Random, shape: [usize; 2]) -> Array2<f64> {
    Array2::from_shape_simple_fn(shape, || (random.real() * 128.0).round() / 128.0)
}

fn upload(session: &Session, values: &Array2<f64>, format: Format, tokens: usize) -> Tensor {
    with_bad_padding(session, &values.clone().into_dyn(), format, layout(tokens))
}

fn poisoned(session: &Session, shape: [usize; 2], format: Format) -> Tensor {
    upload(session, &Array2::from_elem(shape, f64::NAN), format, shape[0])
}

fn run(session: &Session, program: &Program, command: Command) -> komorebi::Result<Option<u32>> {
    Ok(call(&session.load(program)?, command)?.result())
}

/// Each element is within `share` of the largest in its row.
#[track_caller]
fn assert_near(found: ArrayView2<f64>, expected: ArrayView2<f64>, share: f64, case: &str) {
    assert_eq!(found.dim(), expected.dim(), "{case}");
    for (row, (found, expected)) in found.outer_iter().zip(expected.outer_iter()).enumerate() {
        let bound = share * expected.fold(0.0, |most: f64, it| most.max(it.abs()));
        let near = found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= bound);
        assert!(near, "{case}, row {row}: {found} is not {expected}");
    }
}

fn read(tensor: &Tensor) -> Array2<f64> {
    tensor.read().unwrap()
}

fn normalised(x: ArrayView2<f64>, epsilon: f64) -> Array2<f64> {
    let mean_squares = x.pow2().mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    &x / &(mean_squares + epsilon).sqrt()
}

#[test]
fn a_fused_gemv_is_right_with_every_choice_of_parts_and_its_bits_do_not_depend_on_the_cores() {
    let (session, mut random) = (session(), Random(1));
    for tokens in [1, 19] {
        let gemv = FusedGemv::new(&session, Format::Bf16, tokens, 0..session.cores()).unwrap();
        let loaded = session.load(gemv.program()).unwrap();
        for parts in 0..16 {
            let [norms, gates, biased, adds] = [1, 2, 4, 8].map(|bit| parts & bit != 0);
            // The longest k is several pieces.
            let long = if tokens == 1 { 8300 } else { 1700 };
            let (n, k) = random.pick(&[(1, 1), (33, 70), (300, 290), (530, 31), (40, long)]);
            let case = format!("{tokens} tokens, parts {parts}, {n} x {k}");
            let x = exact(&mut random, [tokens, k]);
            let input = if norms { normalised(x.view(), 0.25) } else { x.clone() };
            let mut layer = || {
                let (w, bias) = (exact(&mut random, [n, k]), exact(&mut random, [1, n]));
                let weights = Weights::pack(&session, &w, Format::Bf16).unwrap();
                match biased {
                    true => (weights.with_bias(bias.row(0)).unwrap(), input.dot(&w.t()) + bias),
                    false => (weights, input.dot(&w.t())),
                }
            };
            let ((weights, mut expected), (gate, gate_sums)) = (layer(), layer());
            let x = upload(&session, &x, Format::Bf16, tokens);
            let mut fusion = gemv.apply(&weights, &x);
            if norms {
                fusion = fusion.rms_norm(0.25);
            }
            if gates {
                fusion = fusion.gate(&gate);
                expected *= &gate_sums.mapv(|it| it / (1.0 + (-it).exp()));
            }
            let (old, format) =
                (exact(&mut random, [tokens, n]), random.pick(&[Format::Bf16, Format::F32]));
            let residual = upload(&session, &old, format, tokens);
            if adds {
                fusion = fusion.residual(&residual);
                expected += &old;
            }
            let [y, wide, again] = [Format::Bf16, Format::F32, Format::F32]
                .map(|it| poisoned(&session, [tokens, n], it));
            call(&loaded, fusion.unrounded(&wide).command(&y).unwrap()).unwrap();
            let cores = 0..1 + random.below(session.cores());
            call(&loaded, fusion.command(&again).unwrap().cores(cores)).unwrap();
            assert_near(read(&y).view(), expected.view(), ROUNDING * 2.0, &case);
            // A norm's sum of squares passes through the matrix unit, which keeps 11 bits.
            assert_near(
                read(&wide).view(),
                expected.view(),
                if norms { 5e-3 } else { 1e-4 },
                &case,
            );
            assert_eq!(read(&wide), read(&again), "{case}");
        }
    }
}

#[test]
fn weights_packed_by_rows_are_those_packed_at_once_and_a_fused_gemv_takes_each_format() {
    let (session, mut random) = (session(), Random(2));
    for format in [Format::Bf16, Format::Bfp8, Format::Bfp4] {
        // These are exact in every format.
        let w = Array2::from_shape_simple_fn((290, 300), || random.below(7) as f64 - 3.0);
        let rows = |rows| {
            Ok::<_, Error>(w.slice_axis(Axis(0), komorebi::ndarray::Slice::from(rows)).to_owned())
        };
        let by_rows = Weights::pack_rows(&session, [290, 300], format, rows).unwrap();
        let pages =
            |weights: &Weights| weights.packed().read_pages(0..weights.packed().pages()).unwrap();
        assert!(
            pages(&by_rows) == pages(&Weights::pack(&session, &w, format).unwrap()),
            "{format}"
        );

        let (x, y) = (exact(&mut random, [1, 300]), poisoned(&session, [1, 290], Format::F32));
        let gemv = FusedGemv::new(&session, format, 1, 1..4).unwrap().aim(Aim::Device);
        let command = gemv.apply(&by_rows, &upload(&session, &x, Format::Bf16, 1)).command(&y);
        run(&session, gemv.program(), command.unwrap()).unwrap();
        assert_eq!(read(&y), x.dot(&w.t()), "{format}");
    }
}

#[test]
fn an_rms_norm_takes_any_rows_and_columns() {
    let (session, mut random) = (session(), Random(3));
    for (tokens, rows, columns) in [(1, 1, 300), (1, 3, 5), (32, 70, 129), (32, 2, 32)] {
        let (x, gains) = (exact(&mut random, [rows, columns]), exact(&mut random, [1, columns]));
        let norm = RmsNorm::new(&session, &gains.row(0).mapv(|it| it as f32), 0.125, tokens, 0..2)
            .unwrap();
        let tensor = upload(&session, &x, Format::Bf16, tokens);
        run(&session, norm.program(), norm.command(&tensor, &tensor).unwrap()).unwrap();
        let expected = normalised(x.view(), 0.125) * gains;
        assert_near(
            read(&tensor).view(),
            expected.view(),
            ROUNDING,
            &format!("{rows} x {columns}"),
        );
    }
}

#[test]
fn rotary_turns_each_pair_and_changes_only_its_tokens_in_the_cache() {
    let (session, mut random) = (session(), Random(4));
    let angle = |position: usize, pair: usize| position as f64 / (1.0 + pair as f64);
    for (heads, tokens, position, norms) in [
        ((4, 2, 64), 1, 49, false),
        ((33, 1, 6), 1, 0, true),
        ((2, 2, 260), 32, 32, true),
        ((3, 1, 80), 20, 37, false),
    ] {
        let heads = Heads::new(heads.0, heads.1, heads.2).unwrap();
        let (queries, kv, dim, width) = (heads.queries(), heads.kv(), heads.dim(), heads.width());
        let turn = |position, pair| [f64::cos, f64::sin].map(|it| it(angle(position, pair)));
        let mut rotary = Rotary::new(&session, (heads, 70), tokens, 0..3, turn).unwrap();
        let gains = exact(&mut random, [2, dim]);
        if norms {
            let narrow = gains.mapv(|it| it as f32);
            rotary = rotary.with_head_norm([narrow.row(0), narrow.row(1)], 0.5).unwrap();
        }
        let first = if tokens == 1 { position } else { position / 32 * 32 };
        let mut qkv = Array2::zeros((tokens, (queries + 2 * kv) * width));
        let mut expected = Array3::zeros((queries + 2 * kv, tokens, width));
        for head in 0..queries + 2 * kv {
            let (x, turns) = (exact(&mut random, [tokens, dim]), head < queries + kv);
            let normed = normalised(x.view(), 0.5) * gains.row(usize::from(head >= queries));
            let input = if norms && turns { &normed } else { &x };
            for ((token, element), &value) in input.indexed_iter() {
                let [cos, sin] =
                    if turns { turn(first + token, element % (dim / 2)) } else { [1.0, 0.0] };
                let other = input[[token, (element + dim / 2) % dim]]
                    * if element < dim / 2 { -sin } else { sin };
                qkv[[token, head * width + heads.column(element)]] = x[[token, element]];
                expected[[head, token, heads.column(element)]] = value * cos + other;
            }
        }
        let cache = KvCache::new(&session, heads, 70).unwrap();
        let q = session.zeros(heads.query_shape(tokens), Format::Bf16).unwrap();
        let command = rotary.command(
            &upload(&session, &qkv, Format::Bf16, tokens),
            position as u32,
            &q,
            &cache,
        );
        run(&session, rotary.program(), command.unwrap()).unwrap();

        let q: Array3<f64> = q.read().unwrap();
        let q = q.into_shape_with_order((queries, tokens, width)).unwrap();
        let case = format!("{heads:?}");
        for head in 0..queries {
            assert_near(
                q.slice(s![head, .., ..]),
                expected.slice(s![head, .., ..]),
                3.0 * ROUNDING,
                &case,
            );
        }
        for (tensor, from) in [(cache.keys(), queries), (cache.values(), queries + kv)] {
            let found: Array3<f64> = tensor.read().unwrap();
            for (head, found) in found.outer_iter().enumerate() {
                let mut whole = Array2::zeros(found.dim());
                let rows = expected.slice(s![from + head, position - first.., ..]);
                whole.slice_mut(s![position..first + tokens, ..]).assign(&rows);
                assert_near(found, whole.view(), 3.0 * ROUNDING, &case);
            }
        }
    }
}

#[test]
fn attention_sees_only_the_past_on_any_cores_and_keeps_large_scores_apart() {
    let (session, mut random) = (session(), Random(5));
    // With an offset, all scores are near 30,000, where a bf16 has steps of 128.
    for (heads, tokens, position, offset) in [
        ((2, 1, 64), 1, 0, 0.0),
        ((6, 2, 64), 1, 590, 0.0),
        ((20, 1, 64), 1, 1055, 0.0),
        ((35, 1, 2), 1, 31, 0.0),
        ((1, 1, 64), 1, 300, 512.0),
        ((4, 2, 130), 32, 0, 0.0),
        ((2, 1, 64), 21, 480, 512.0),
    ] {
        let heads = Heads::new(heads.0, heads.1, heads.2).unwrap();
        let (queries, width) = (heads.queries(), heads.width());
        let cache = KvCache::new(&session, heads, 1056).unwrap();
        let q = session.zeros(heads.query_shape(tokens), Format::Bf16).unwrap();
        let mut fill = |tensor: &Tensor, size: f64, offset: f64| {
            let mut values: ArrayD<f64> = numbers(&mut random, tensor.shape()) * size;
            values.index_axis_mut(Axis(2), 0).fill(offset);
            tensor.write(&values).unwrap();
            tensor.read::<f64, komorebi::ndarray::Ix3>().unwrap()
        };
        let (keys, values) = (fill(cache.keys(), 2.0, offset), fill(cache.values(), 1.0, 0.25));
        let rows = fill(&q, 2.0, offset).into_shape_with_order((queries, tokens, width)).unwrap();

        let mut expected = Array2::zeros((tokens, queries * width));
        for (head, token) in (0..queries).flat_map(|head| (0..tokens).map(move |it| (head, it))) {
            let seen = s![head / (queries / heads.kv()), ..=position + token, ..];
            let scores = keys.slice(seen).dot(&rows.slice(s![head, token, ..]))
                / (heads.dim() as f64).sqrt();
            let weights: Array1<f64> = (&scores - scores.fold(f64::MIN, |a, &b| a.max(b))).exp();
            let mixed = weights.dot(&values.slice(seen)) / weights.sum();
            expected.slice_mut(s![token, head * width..(head + 1) * width]).assign(&mixed);
        }
        let attention = Attention::new(&session, heads, 0..session.cores()).unwrap();
        let loaded = session.load(attention.program()).unwrap();
        for cores in [1, 5, session.cores()] {
            let y = poisoned(&session, [tokens, queries * width], Format::Bf16);
            let command = attention.command(&q, &cache, position as u32, &y).unwrap();
            call(&loaded, command.cores(0..cores)).unwrap();
            let share = if offset == 0.0 { 2.0 * ROUNDING } else { 0.05 };
            assert_near(read(&y).view(), expected.view(), share, &format!("{heads:?} on {cores}"));
        }
    }
}

#[test]
fn an_embedding_copies_rows_of_a_tensor_or_of_packed_weights() {
    let (session, mut random) = (session(), Random(6));
    let table = exact(&mut random, [300, 70]);
    let tensor = session.tensor(&table, Format::Bf16).unwrap();
    let weights = Weights::pack(&session, &table, Format::Bf16).unwrap();
    let embedding = Embedding::new(&session, 0..2).unwrap();
    let loaded = session.load(embedding.program()).unwrap();
    for source in [komorebi::ops::Table::from(&tensor), (&weights).into()] {
        for tokens in [1, 11, 32] {
            let ids = Vec::from_iter((0..tokens).map(|_| random.below(300)));
            let words = Array1::from_iter(ids.iter().map(|&id| id as u32));
            let words = session.tensor_in(&words, Format::U32, Layout::Row).unwrap();
            let y = poisoned(&session, [tokens, 70], Format::Bf16);
            call(&loaded, embedding.rows(source, &words, &y).unwrap()).unwrap();
            assert_eq!(read(&y), table.select(Axis(0), &ids));
        }
        let y = poisoned(&session, [1, 70], Format::Bf16);
        call(&loaded, embedding.row(source, 299, &y).unwrap()).unwrap();
        assert_eq!(read(&y).row(0), table.row(299));
    }
}

#[test]
fn arg_max_gives_the_first_of_the_largest_and_ignores_padding() {
    let (session, mut random) = (session(), Random(7));
    let arg_max = ArgMax::new(&session, 0..5).unwrap();
    let loaded = session.load(arg_max.program()).unwrap();
    for length in [1, 31, 33, 200, 2100, 11_000] {
        for largest in [-2.0, 0.0, f64::INFINITY, f64::NAN] {
            let mut x =
                numbers(&mut random, &[1, length]).into_dimensionality::<Ix2>().unwrap() - 4.0;
            let first = random.below(length);
            x[[0, first + random.below(length - first)]] = largest;
            x[[0, first]] = if largest == 0.0 { -0.0 } else { largest };
            let command = arg_max.command(&upload(&session, &x, Format::F32, 1)).unwrap();
            let event = call(&loaded, command.cores(0..1 + random.below(5))).unwrap();
            assert_eq!(event.result(), Some(first as u32), "{largest} among {length}");
        }
    }
}

#[test]
fn an_index_past_its_table_or_cache_ends_the_run_and_says_so() {
    let (session, heads) = (session(), Heads::new(1, 1, 64).unwrap());
    let row = |columns| poisoned(&session, [1, columns], Format::Bf16);
    let cache = KvCache::new(&session, heads, 32).unwrap();
    let [table, q] =
        [&[32, 64][..], &[1, 1, 64]].map(|it| session.zeros(it, Format::Bf16).unwrap());
    let embedding = Embedding::new(&session, 0..1).unwrap();
    let rotary = Rotary::new(&session, (heads, 64), 1, 0..1, |_, _| [1.0, 0.0]).unwrap();
    let attention = Attention::new(&session, heads, 0..1).unwrap();
    for (program, command) in [
        (embedding.program(), embedding.row(&table, 32, &row(64))),
        (rotary.program(), rotary.command(&row(192), 32, &q, &cache)),
        (attention.program(), attention.command(&q, &cache, 32, &row(64))),
    ] {
        let error = run(&session, program, command.unwrap()).unwrap_err().to_string();
        assert!(error.contains("is given the index 32, and there are only 32"), "{error}");
    }

    // These two rows come before position 5, so the batch has no token.
    let rotary = Rotary::new(&session, (heads, 64), 2, 0..1, |_, _| [1.0, 0.0]).unwrap();
    let [qkv, q] = [&[2, 192][..], &[1, 2, 64]].map(|it| session.zeros(it, Format::Bf16).unwrap());
    let error = run(&session, rotary.program(), rotary.command(&qkv, 5, &q, &cache).unwrap());
    assert!(error.unwrap_err().to_string().contains("the index 5, and there are only 2"));
}

#[test]
fn operands_that_do_not_suit_are_refused_with_what_would() {
    let (session, heads) = (session(), Heads::new(2, 1, 64).unwrap());
    let row = |columns| poisoned(&session, [1, columns], Format::Bf16);
    let pack = |shape: (usize, usize), format| {
        Weights::pack(&session, &Array2::<f32>::ones(shape), format).unwrap()
    };
    let (square, x) = (pack((64, 64), Format::Bf16), row(64));
    let gemv = FusedGemv::new(&session, Format::Bf16, 1, 0..1).unwrap();
    let other_cache = KvCache::new(&session, Heads::new(1, 1, 64).unwrap(), 1).unwrap();
    let q = session.zeros(heads.query_shape(1), Format::Bf16).unwrap();
    let attention = Attention::new(&session, heads, 0..1).unwrap();
    let embedding = Embedding::new(&session, 0..1).unwrap();
    for (refusal, words) in [
        (gemv.apply(&square, &x).command(&x).err(), "overwritten while it is read"),
        (gemv.apply(&square, &row(65)).command(&x).err(), "X must be [1, 64]"),
        (gemv.apply(&pack((64, 64), Format::Bfp8), &x).command(&row(64)).err(), "weights of bf16"),
        (
            gemv.apply(&square, &x).gate(&pack((32, 64), Format::Bf16)).command(&row(64)).err(),
            "the gate must be",
        ),
        (gemv.apply(&square, &x).rms_norm(f32::NAN).command(&row(64)).err(), "epsilon"),
        (FusedGemv::new(&session, Format::Bf16, 33, 0..1).err(), "1 to 32"),
        (ArgMax::new(&session, 3..3).err(), "a range within"),
        (Heads::new(3, 2, 64).err(), "a multiple of the second"),
        (Attention::new(&session, Heads::new(1, 1, 4096).unwrap(), 0..1).err(), "bytes of L1"),
        (attention.command(&q, &other_cache, 0, &row(128)).err(), "the cache is for"),
        (embedding.row(&pack((64, 64), Format::Bfp4), 0, &x).err(), "table is bf16"),
    ] {
        let message = refusal.unwrap_or_else(|| panic!("nothing says {words}")).to_string();
        assert!(message.contains(words), "{message}");
    }
}
