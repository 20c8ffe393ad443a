use komorebi::{
    Format, Layout, Session, Tensor,
    ndarray::{Array2, ArrayD},
    ops::{Elementwise, Plan},
};
use test_support::Random;

use super::reference::*;

/// Among them rows of several pieces, with and without a rest.
const SHAPES: [(&[usize], Layout); 7] = [
    (&[70, 101], Layout::Tile),
    (&[2, 33, 5], Layout::Tile),
    (&[3, 75], Layout::ShortTile(2)),
    (&[5, 2500], Layout::Row),
    (&[2048], Layout::Row),
    (&[19, 3], Layout::Row),
    (&[4, 0], Layout::Row),
];

fn plan(session: &Session, random: &mut Random, x: &Tensor, output: Format) -> Elementwise {
    let builder = Elementwise::builder(x).output_format(output).cores(1 + random.below(12));
    builder.plan(session).unwrap()
}

fn poisoned(plan: &Elementwise) -> Tensor {
    let y = plan.output().unwrap();
    y.write_pages(0, &vec![0xFF; y.pages() * y.page_bytes()]).unwrap();
    y
}

fn values(tensor: &Tensor) -> ArrayD<f64> {
    tensor.read().unwrap()
}

#[test]
fn copy_keeps_every_bit_and_fill_is_like_a_write_in_every_format() {
    let (session, mut random) = (session(), Random(1));
    for (index, &format) in Format::ALL.iter().enumerate() {
        for (shape, layout) in SHAPES.into_iter().skip(index % 2).step_by(2) {
            let Ok(x) = session.zeros_in(shape, format, layout) else {
                assert!(layout == Layout::Row && format.element_bytes().is_none());
                continue;
            };
            let bytes: Vec<_> =
                (0..x.pages() * x.page_bytes()).map(|_| random.next() as u8).collect();
            x.write_pages(0, &bytes).unwrap();
            let plan = plan(&session, &mut random, &x, format);
            let (y, value) = (poisoned(&plan), if format.is_float() { -0.3 } else { 201.0 });
            plan.execute([plan.copy(&x, &y).unwrap(), plan.fill(value, &x).unwrap()]).unwrap();
            assert!(y.read_pages(0..y.pages()).unwrap() == bytes, "{x:?}");
            y.write(&ArrayD::from_elem(shape, value)).unwrap();
            assert!(values(&x) == values(&y), "{x:?}");
        }
    }
}

#[test]
fn axpy_in_f32_has_the_bits_of_a_product_and_a_sum_in_f32() {
    let (session, mut random) = (session(), Random(2));
    for (shape, layout) in SHAPES {
        let [x, y] = [(); 2].map(|()| numbers(&mut random, shape).mapv(|value| value as f32));
        let [on_x, on_y] = [&x, &y].map(|a| session.tensor_in(a, Format::F32, layout).unwrap());
        let plan = plan(&session, &mut random, &on_x, Format::F32);
        plan.execute(
            [plan.axpy(0.1, &on_x, &on_y), plan.axpy(3.0, &on_y, &on_y)].map(Result::unwrap),
        )
        .unwrap();
        let once = x * 0.1 + y;
        assert!(on_y.read::<f32, _>().unwrap() == &once * 3.0 + &once, "{on_x:?}");
    }
}

#[test]
fn convert_and_axpy_between_any_two_float_formats_are_within_the_bound() {
    let (session, mut random) = (session(), Random(3));
    let pairs = FORMATS.into_iter().flat_map(|from| FORMATS.map(|to| (from, to, Layout::Tile)));
    let rows = [(Format::F32, Format::Bf16, Layout::Row), (Format::Bf16, Format::F32, Layout::Row)];
    for (from, to, layout) in pairs.chain(rows) {
        let shape = if layout == Layout::Row { [2, 1100] } else { [35, 41] };
        let [x, y] = [from, to].map(|format| match (numbers(&mut random, &shape), layout) {
            (values, Layout::Row) => session.tensor_in(&values, format, layout).unwrap(),
            (values, _) => with_bad_padding(&session, &values, format, layout),
        });
        let plan = plan(&session, &mut random, &x, to);
        let [old_x, old_y]: [Array2<f64>; 2] = [&x, &y].map(|tensor| tensor.read().unwrap());
        let z = poisoned(&plan);
        plan.execute([plan.convert(&x, &z).unwrap(), plan.axpy(-0.75, &x, &y).unwrap()]).unwrap();

        let converted = Expected::packed(old_x.clone(), Array2::zeros(shape), to);
        assert_eq!(converted.mistake(z.read().unwrap().view()), None, "{from} to {to}");
        let bounds = (old_x.abs() + old_y.abs()) * 2_f64.powi(-23);
        let sum = Expected::packed(old_x * -0.75 + old_y, bounds, to);
        assert_eq!(sum.mistake(y.read().unwrap().view()), None, "{from} and {to}");
    }
}

#[test]
fn what_the_cores_cannot_do_is_refused() {
    let session = session();
    let zeros = |format, layout| session.zeros_in([2, 8], format, layout).unwrap();
    let (x, doubles) = (zeros(Format::U8, Layout::Tile), zeros(Format::F64, Layout::Row));
    let plan = |like, output| Elementwise::builder(like).output_format(output).plan(&session);
    let (bytes, singles) = (plan(&x, Format::U8).unwrap(), zeros(Format::F32, Layout::Tile));
    let sharded = zeros(Format::U32, Layout::Sharded);
    let refusals = [
        (bytes.fill(256.0, &x).err(), "u8 cannot hold"),
        (bytes.copy(&x, &doubles).err(), "Y must be [2, 8] of u8 in `Layout::Tile`, and is"),
        (plan(&doubles, Format::F64).unwrap().axpy(1.0, &doubles, &doubles).err(), "on f64"),
        (plan(&x, Format::F32).err(), "cannot compute on u8"),
        (plan(&singles, Format::Bf16).unwrap().copy(&singles, &singles).err(), "use `convert`"),
        (plan(&sharded, Format::U32).err(), "sharded"),
    ];
    for (error, words) in refusals {
        let message = error.map(|error| error.to_string()).unwrap_or_default();
        assert!(message.contains(words), "`{message}` lacks `{words}`");
    }
}
