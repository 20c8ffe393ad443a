//! Views on the host. `random.rs` gives them to ops.

use komorebi::{
    Format, Layout, Result,
    ndarray::{ArrayD, Axis, IxDyn, Slice, array},
    ops::{Operator, View},
};
use test_support::{
    Random,
    bump::{self, add},
};

use super::{refused, session, small};

fn counting(shape: &[usize], from: usize) -> ArrayD<u32> {
    let count: usize = shape.iter().product();
    ArrayD::from_shape_vec(shape, (from..from + count).map(|it| it as u32).collect()).unwrap()
}

#[test]
fn any_chain_of_views_that_is_allowed_reads_and_writes_the_elements_that_ndarray_does() -> Result<()>
{
    let (session, mut random, mut allowed) = (session(), Random(17), [0; 2]);
    for _ in 0..300 {
        let layout =
            random.pick(&[Layout::Tile, Layout::ShortTile(1), Layout::ShortTile(4), Layout::Row]);
        let mut shape =
            vec![random.pick(&[2, 3]), random.pick(&[1, 8, 40, 64]), random.pick(&[32, 70, 96])];
        shape.drain(..random.below(3));
        // Each element is its own place in the whole.
        let mut places = counting(&shape, 0);
        let whole = session.tensor_in(&places, Format::U32, layout)?;
        let mut view = whole.clone();
        for _ in 0..3 {
            let (axis, reshapes) = (random.below(places.ndim()), random.below(2) == 0);
            let length = places.shape()[axis];
            let (next, expected) = if reshapes {
                let mut shape = places.shape().to_vec();
                match random.pick(&[0, 1, 2, 32]) {
                    0 if axis > 0 => shape[axis - 1] *= shape.remove(axis),
                    part @ 1.. if length.is_multiple_of(part) => {
                        drop(shape.splice(axis..=axis, [length / part, part]))
                    }
                    _ => {}
                }
                (view.reshape(&shape), places.to_shape(shape).unwrap().into_owned())
            } else {
                let step = random.pick(&[1, 4, 32]);
                let [a, b] = [(); 2].map(|()| (step * random.below(length / step + 2)).min(length));
                let range = a.min(b)..a.max(b);
                (
                    view.slice(axis, range.clone()),
                    places.slice_axis(Axis(axis), Slice::from(range)).to_owned(),
                )
            };
            match next {
                Ok(next) => (view, places) = (next, expected),
                Err(error) => assert_eq!(error.code(), "view"),
            }
            allowed[usize::from(reshapes)] +=
                usize::from(view.shape() != shape && !places.is_empty());
            assert_eq!(view.read::<u32, IxDyn>()?, places, "{view:?} of {whole:?}");
        }
        let (new, mut expected) = (counting(view.shape(), 1 << 20), counting(&shape, 0));
        // The rows are written in two goes, which need not part at the edge of a page.
        let cut = random.below(view.shape()[0] + 1);
        let (top, bottom) = new.view().split_at(Axis(0), cut);
        view.write_rows(cut, bottom)?;
        view.write_rows(0, top)?;
        let elements = expected.as_slice_mut().unwrap();
        places.iter().zip(&new).for_each(|(&place, &value)| elements[place as usize] = value);
        assert_eq!(whole.read::<u32, IxDyn>()?, expected, "{view:?} of {whole:?}");
    }
    assert!(allowed.iter().all(|&count| count > 100), "{allowed:?}");
    Ok(())
}

#[test]
fn a_view_that_pages_do_not_allow_is_refused_with_the_numbers_and_a_way_out() -> Result<()> {
    let session = session();
    let tiles = session.zeros([3, 96, 70], Format::Bf16)?;
    refused(
        tiles.slice(2, 10..32),
        "view",
        &["[3, 96, 70]", "10..32 of axis 2", "multiple of 32", "at 70"],
    );
    refused(tiles.slice(1, 0..40), "view", &["whole pages"]);
    refused(tiles.slice(1, 64..128), "view", &["within 0..96"]);
    refused(tiles.slice(3, ..), "view", &["no such axis"]);
    refused(tiles.slice(2, 32..)?.slice(1, 32..), "view", &["evenly spaced", "copy it"]);
    refused(tiles.reshape([3, 70, 96]), "view", &["keep the last axis", "ShortTile(1)"]);
    refused(tiles.reshape([usize::MAX, 2]), "view", &[]);
    refused(tiles.reshape([96, 70]), "view", &["20160 elements", "has 6720"]);
    refused(tiles.split(0, [1, 1]), "view", &["add up to 2", "to 3"]);
    refused(tiles.split(0, [usize::MAX, 4]), "view", &["must add up to 3"]);
    refused(
        session.zeros_in([2, 4], Format::U32, Layout::Sharded)?.slice(0, 1..),
        "view",
        &["sharded"],
    );
    Ok(())
}

#[test]
fn a_view_keeps_its_memory_and_is_a_positional_argument_only_where_an_address_finds_it()
-> Result<()> {
    let session = session();
    let whole = bump::rows(&session, &[1, 2, 3])?;
    let ([head, tail], address) = (whole.split(0, [1, 2])?, whole.address());
    drop(whole);
    assert_ne!(bump::rows(&session, &[7; 3])?.address(), address);
    assert_eq!((head.address(), tail.address()), (address, 0));

    let run = session.load(&bump::program("bump")?)?;
    run.call(add(&tail, &tail, 10))?;
    assert_eq!([bump::first_words(&head)?, bump::first_words(&tail)?].concat(), [1, 12, 13]);
    run.call(komorebi::Command::new(0).args([&head]))?;
    refused(
        run.call(komorebi::Command::new(0).args((1, &tail))),
        "shape",
        &["argument 1", "is a slice", "km::In"],
    );
    Ok(())
}

#[test]
fn a_view_with_gaps_is_read_and_written_in_a_full_dram() -> Result<()> {
    let session = small().dram_bytes(8 << 20).open()?;
    let whole = session.zeros([1024, 1536], Format::F32)?;
    let (left, ones) = (whole.slice(1, ..1024)?, ArrayD::<f32>::ones(vec![1024, 1024]));
    left.write(&ones)?;
    assert_eq!(left.read::<f32, _>()?, ones);
    Ok(())
}

#[test]
fn views_of_a_tensor_that_a_dropped_run_left_unfinished_are_written_again_in_turn() -> Result<()> {
    let session = session();
    let [a, b] = &bump::rows(&session, &[1, 2])?.split(0, [1, 1])?;
    let program = bump::program("bump")?.on(0..1);
    session.load(&program)?.submit(add(a, a, 1))?;
    let sevens = ArrayD::from_elem(vec![1, 16], 7_u32);
    a.write(&sevens)?;
    assert_eq!(bump::first_words(a)?, [7]);
    refused(bump::first_words(b), "unfinished", &[]);
    b.write(&sevens)?;
    session.load(&program)?.call(add(a, b, 1))?;
    assert_eq!(bump::first_words(b)?, [8]);
    Ok(())
}

#[test]
fn an_operator_fills_a_temporary_a_few_rows_at_a_time() -> Result<()> {
    let session = session();
    let double = Operator::builder(&array![[2.0_f32]], 2).plan(&session)?;
    let (b, sums) = (double.upload(&array![[1.0, 3.0]])?, double.output()?);
    let sum = Operator::builder(&array![[1.0_f32, 1.0]], 2).plan(&session)?;
    let mut step = session.record("halves");
    let both = step.temporary_in([2, 2], Format::F32, Layout::Row)?;
    for row in 0..2 {
        step.call(double.command(&b, View::of(&both).rows(row..row + 1))?);
    }
    step.call(sum.command(&both, &sums)?).load()?.run(())?;
    assert_eq!(sums.read::<f32, _>()?, array![[4.0, 12.0]]);
    Ok(())
}
