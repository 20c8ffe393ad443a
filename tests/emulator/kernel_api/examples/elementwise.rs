//! The examples that compute on each element of some tiles.

use komorebi::{
    Format::Bf16,
    IntoArgs,
    Kernel::{Compute, Reader, Writer},
    Layout, ProgramBuilder, Session, Sharding, Tensor,
    ndarray::Array2,
};

use super::{assert_close, example, launch, numbers, session, tt_metal, with_tiles};

const TILES: usize = 12;

/// Two matrices that are one tile wide, the same as tensors, and a result.
fn operands(session: &Session, tiles: usize) -> ([Array2<f32>; 2], [Tensor; 3]) {
    let matrices = [1, 2].map(|seed| numbers(32 * tiles, 32, seed));
    let [a, b] = matrices.each_ref().map(|matrix| session.tensor(matrix, Bf16).unwrap());
    (matrices, [a, b, session.zeros([32 * tiles, 32], Bf16).unwrap()])
}

/// Several examples take the same arguments for a sum.
fn assert_adds(program: ProgramBuilder) {
    let session = session();
    let ([x, y], [a, b, sum]) = operands(&session, TILES);
    let program = with_tiles(program, &[0, 1, 16], 2)
        .accessor(Reader, &a)
        .accessor(Reader, &b)
        .accessor(Writer, &sum)
        .args(Reader, (&a, &b, TILES))
        .args(Compute, [TILES])
        .args(Writer, (&sum, TILES));
    launch(&session, [program]);
    assert_close(&sum.read().unwrap(), &(x + y), 0.0);
}

fn assert_maps(program: ProgramBuilder, function: fn(f32) -> f32) {
    let session = session();
    let ([x, _], [a, _, result]) = operands(&session, TILES);
    let program = with_tiles(program, &[0, 16], 2)
        .accessor(Reader, &a)
        .accessor(Writer, &result)
        .args(Reader, (&a, TILES))
        .args(Compute, [TILES])
        .args(Writer, (&result, TILES));
    launch(&session, [program]);
    assert_close(&result.read().unwrap(), &x.mapv(function), 1.0 / 128.0);
}

/// The two examples of SFPI keep their functions among tt-metal's own.
fn with_sfpi(name: &str, compute: &str) -> ProgramBuilder {
    example(name, ["dataflow/read_tiles", compute, "dataflow/write_tile"])
        .include_dir(tt_metal().join("hw/ckernels/blackhole/metal/llk_api"))
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn eltwise_binary() {
    let files = ["dataflow/read_tiles", "compute/tiles_add", "dataflow/write_tile"];
    assert_adds(example("eltwise_binary", files));
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn vecadd() {
    assert_adds(example("contributed/vecadd", ["interleaved_tile_read", "add", "tile_write"]));
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn custom_sfpi_add() {
    assert_adds(with_sfpi("custom_sfpi_add", "compute/tiles_add"));
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn custom_sfpi_smoothstep() {
    assert_maps(with_sfpi("custom_sfpi_smoothstep", "compute/tiles_smoothstep"), |x| {
        let t = x.clamp(0.0, 1.0);
        t * t * (3.0 - 2.0 * t)
    });
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn eltwise_sfpu() {
    let files = ["dataflow/read_tile", "compute/eltwise_sfpu", "dataflow/write_tile"];
    assert_maps(example("eltwise_sfpu", files), f32::exp);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn sfpu_eltwise_chain() {
    let session = session();
    let ([x, _], [a, _, result]) = operands(&session, 1);
    let files = ["dataflow/reader", "compute/compute", "dataflow/writer"];
    let program = with_tiles(example("sfpu_eltwise_chain", files), &[0, 1, 2], 1)
        .compile_args(Reader, [0, 1])
        .compile_args(Compute, [0, 1, 2])
        .compile_args(Writer, [2])
        .accessor(Reader, &a)
        .accessor(Writer, &result)
        .args(Reader, [&a])
        .args(Writer, [&result]);
    launch(&session, [program]);
    assert_close(&result.read().unwrap(), &x.mapv(|x| x.exp().ln_1p()), 1.0 / 64.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn add_2_integers_in_compute() {
    let session = session();
    let ([x, y], [a, b, sum]) = operands(&session, 1);
    let files = ["dataflow/reader_binary_1_tile", "compute/add_2_tiles", "dataflow/writer_1_tile"];
    let program = with_tiles(example("add_2_integers_in_compute", files), &[0, 1, 16], 1);
    launch(&session, [program.args(Reader, [&a, &b]).args(Writer, [&sum])]);
    assert_close(&sum.read().unwrap(), &(x + y), 0.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn vecadd_multi_core() {
    let session = session();
    let ([x, y], [a, b, sum]) = operands(&session, TILES);
    let files = ["interleaved_tile_read_multi_core", "add_multi_core", "tile_write_multi_core"];
    let result = sum.clone();
    let program = with_tiles(example("vecadd_multi_core", files), &[0, 1, 2], 4)
        .cores(0..4)
        .compile_args(Reader, [0, 1])
        .compile_args(Compute, [0, 1, 2])
        .compile_args(Writer, [2])
        .named_compile_arg(Reader, "c_1", 1)
        .named_compile_arg(Compute, "c_1", 1)
        .accessor(Reader, &a)
        .accessor(Reader, &b)
        .accessor(Writer, &sum)
        .core_args(Reader, move |core| (&a, &b, 3, 3 * core).into_args())
        .core_args(Compute, |core| (3, 3 * core))
        .core_args(Writer, move |core| (&result, 3, 3 * core).into_args());
    launch(&session, [program]);
    assert_close(&sum.read().unwrap(), &(x + y), 0.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn vecadd_sharding() {
    let session = session();
    let [x, y] = [1, 2].map(|seed| numbers(128, 128, seed));
    for sharding in [Sharding::height(0..4), Sharding::width(0..4), Sharding::block(0..4)] {
        let [a, b] = [&x, &y].map(|it| session.sharded(it, Bf16, Layout::Tile, &sharding).unwrap());
        let sum = session.sharded_zeros([128, 128], Bf16, Layout::Tile, &sharding).unwrap();
        let program = example("vecadd_sharding", ["", "add_sharding", ""])
            .cores(0..4)
            .buffer_over(0, &a)
            .buffer_over(1, &b)
            .buffer_over(2, &sum)
            .compile_args(Compute, [0, 1, 2])
            .args(Compute, [4]);
        launch(&session, [program]);
        assert_close(&sum.read().unwrap(), &(&x + &y), 0.0);
    }
}
