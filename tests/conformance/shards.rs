//! Sharded tensors, buffers that have no memory of their own, and placement.

use komorebi::{
    Buffer, CoreSet,
    Format::Bf16,
    IntoArgs,
    Kernel::{Reader, Writer},
    Layout, Program, Result, Sharding,
};
use ndarray::Array2;

use crate::{
    launch::{Random, kernels},
    target::{self, WAIT},
};

#[test]
fn a_sharded_add_on_a_rectangle_is_right_with_the_nocs_swapped() -> Result<()> {
    let (session, mut random) = (target::session(), Random(12));
    let [x, y] =
        [(); 2].map(|()| Array2::from_shape_simple_fn((128, 64), || f64::from(random.below(100))));
    let cores = CoreSet::rectangle(1..3, 0..2).by_columns();
    let by_height = Sharding::height(cores.clone());
    let a = session.sharded(&x, Bf16, Layout::Tile, &by_height)?;
    let b =
        session.sharded(&y, Bf16, Layout::Tile, &Sharding::block(CoreSet::list([7, 0, 2, 4])))?;
    let sum = session.sharded_zeros([128, 64], Bf16, Layout::Tile, &by_height)?;
    let copy = session.sharded_zeros([128, 64], Bf16, Layout::Tile, &Sharding::width(2..4))?;
    let program = Program::builder("shards")
        .kernels(kernels("shards"))
        .place(cores)
        .reader_noc(1)
        .buffer_over(0, &a)
        .buffer(Buffer::tiles(1, 2, Bf16))
        .buffer(Buffer::tiles(2, 2, Bf16))
        .buffer_sharing(2, 1)
        .buffer_over(16, &sum)
        .accessor(Reader, &b)
        .core_args(Reader, move |core| (&b, core).into_args())
        .named_tensor(Writer, "copy", &copy)
        .core_args(Writer, |core| (core,));
    session.launch(&program.build()?, WAIT)?;
    let read: [Array2<f64>; 2] = [sum.read()?, copy.read()?];
    assert_eq!(read, [&x + &y, x + y]);
    Ok(())
}
