use komorebi::{
    Format, Panels,
    ndarray::{Array2, ArrayView2, s},
    pack,
};
use test_support::Random;

use super::reference::*;

/// The panels of B, element by element.
fn plainly(b: ArrayView2<'_, u16>, width: usize, depth: usize, transposes_tiles: bool) -> Vec<u8> {
    let mut bytes = Vec::new();
    for left in (0..b.ncols()).step_by(32 * width) {
        for top in (0..b.nrows()).step_by(32 * depth) {
            for place in 0..depth * width * 1024 {
                let (tile, face, at) = (place / 1024, place / 256 % 4, place % 256);
                let within = [face / 2 * 16 + at / 16, face % 2 * 16 + at % 16];
                let [row, column] = if transposes_tiles { [within[1], within[0]] } else { within };
                let index = [top + tile / width * 32 + row, left + tile % width * 32 + column];
                bytes.extend(b.get(index).unwrap_or(&0).to_le_bytes());
            }
        }
    }
    bytes
}

#[test]
fn panels_from_any_strides_match_a_plain_loop_and_b_is_packed_as_a_transposed() {
    let (session, mut random) = (session(), Random(1));
    for _ in 0..24 {
        let shape = (random.below(130), random.below(130));
        let all = Array2::from_shape_simple_fn(shape, || 1 + random.below(60_000) as u16);
        let views = [all.view(), all.t(), all.slice(s![..;-1, ..]), all.slice(s![..;2, ..;-3])];
        let b = pick(&mut random, &views);
        let [width, depth] = [(); 2].map(|()| 1 + random.below(3));
        let (of_b, of_a) = (Panels::of_columns(width, depth), Panels::of_rows(width, depth));

        let expected = plainly(b, width, depth, false);
        assert!(pack(b, Format::U16, of_b.unwrap()).unwrap() == expected);
        assert!(pack(b.t(), Format::U16, of_a.unwrap()).unwrap() == plainly(b, width, depth, true));
        let tensor = session.packed(b, Format::U16, of_b.unwrap()).unwrap();
        assert!(tensor.read_pages(0..tensor.pages()).unwrap() == expected);
    }
}

#[test]
fn a_matrix_that_threads_share_is_packed_like_a_small_one() {
    let b = Array2::from_shape_fn((700, 500), |(i, j)| (i * 500 + j) as u32);
    let panels = Panels::of_columns(3, 1).unwrap();
    let tensor = session().packed(&b, Format::U32, panels).unwrap();
    assert!(
        tensor.read_pages(0..tensor.pages()).unwrap() == pack(&b, Format::U32, panels).unwrap()
    );
    let error = session().packed(&b, Format::U16, panels).unwrap_err();
    assert_eq!(error.code(), "unrepresentable");
}

#[test]
fn empty_and_huge_blocks_are_refused() {
    for (width, depth) in [(0, 1), (1, 0), (64, 65), (usize::MAX, 2)] {
        assert_eq!(Panels::of_columns(width, depth), None);
    }
}
