//! Typed arguments.

use komorebi::{
    Buffer, Format, Layout, Program, Result, include_kernels,
    ndarray::{Array2, Array3, s},
};

use crate::target;

komorebi::handlers!("kernels/arguments/handlers.h");

#[test]
fn all_three_kernels_get_every_type_of_a_full_block_and_strided_views_are_accessors() -> Result<()>
{
    let session = target::session();
    let numbers = Array3::from_shape_fn((2, 5, 16), |(i, j, k)| (100 * i + 16 * j + k + 1) as u32);
    let source = session.zeros_in([2, 5, 16], Format::U32, Layout::Row)?;
    source.write(&numbers)?;
    let result = session.zeros_in([3, 4, 16], Format::U32, Layout::Row)?;
    let unused = session.zeros_in([7, 16], Format::U32, Layout::Row)?;
    let report = session.zeros_in([1, 3 * WORDS as usize], Format::U32, Layout::Sharded)?;
    let program = Program::builder("arguments")
        .kernels(include_kernels!("kernels/arguments"))
        .buffer(Buffer::tiles(PAGES, 6, Format::U32).page_bytes(PAGE_BYTES as usize))
        .cores(0..1);
    let run = session.load(&program.build()?)?;
    run.call(Echo {
        on: true,
        wide: 0.1,
        sources: [&source, &source.slice(1, 1..4)?],
        result: &result.slice(1, 2..)?,
        unused: &unused,
        report: report.address(),
        flags: [false, true, true],
        r#type: -5,
        table: std::array::from_fn::<f32, 224, _>(|index| index as f32),
        last: -0.5,
    })?;
    run.stop()?;

    let (wide, floats) = (0.1_f64.to_bits(), [1.0, 223.0, -0.5].map(f32::to_bits));
    let words = [1, wide as u32, (wide >> 32) as u32, 10, 6, 64, 7, 6, (-5_i32).cast_unsigned()];
    let told: Array2<u32> = report.read()?;
    assert_eq!(Vec::from_iter(told), [&words[..], &floats].concat().repeat(3));

    let mut want = Array3::zeros((3, 4, 16));
    let copied = numbers.slice(s![.., 1..4, ..]);
    want.slice_mut(s![.., 2.., ..]).iter_mut().zip(copied).for_each(|(to, from)| *to = *from);
    assert_eq!(result.read::<u32, _>()?, want);
    Ok(())
}
