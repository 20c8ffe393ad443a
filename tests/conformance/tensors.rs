//! Tensors are where kernels look for them, in every format and layout.

use komorebi::{Command, Format, Layout, Result};
use ndarray::Array2;

use crate::{commands::program, launch::Random, target};

#[test]
fn a_kernel_copies_a_tensor_of_each_format_while_the_host_reads_and_writes() -> Result<()> {
    let (session, mut random) = (target::session(), Random(8));
    let run = session.load(&program("copy", 3, 0).build()?)?;
    let mut copies = Vec::new();
    // More pages than banks, and rows that are not a multiple of the alignment.
    let tiled = Format::ALL.iter().map(|&format| (format, Layout::Tile, (33, 130)));
    let by_rows = [Format::U8, Format::Bf16].map(|format| (format, Layout::Row, (11, 41)));
    for (format, layout, shape) in tiled.chain(by_rows) {
        let numbers = Array2::from_shape_simple_fn(shape, || f64::from(random.below(8)));
        let source = session.tensor_in(&numbers, format, layout)?;
        let copy = session.zeros_in(numbers.shape(), format, layout)?;
        let args = (&source, &copy, source.aligned_page_bytes(), source.pages());
        run.submit(Command::new("copy").args(args))?;
        copies.push((numbers, copy));
    }
    for (numbers, copy) in copies {
        let got: Array2<f64> = copy.read()?;
        assert_eq!(got, numbers, "{} in {:?}", copy.format().name(), copy.layout());
    }
    run.stop()
}
