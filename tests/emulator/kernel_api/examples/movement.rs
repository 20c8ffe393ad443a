//! The examples that only move data.

use komorebi::{
    Buffer, Format,
    Format::{Bf16, U32},
    IntoArgs,
    Kernel::{Reader, Writer},
    Layout, Session, Tensor,
    ndarray::{Array2, Axis, array, concatenate},
};

use super::{assert_close, attempt, example, launch, numbers, session, with_tiles};

/// So many words at one address in each core's L1.
fn scratch(session: &Session, words: usize) -> Tensor {
    session.zeros_in([session.cores(), words], U32, Layout::Sharded).unwrap()
}

fn tiles(session: &Session, count: usize) -> (Array2<f32>, Tensor, Tensor) {
    let x = numbers(32 * count, 32, 1);
    let (source, copy) = (session.tensor(&x, Bf16), session.zeros([32 * count, 32], Bf16));
    (x, source.unwrap(), copy.unwrap())
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn loopback() {
    let session = session();
    let (x, source, copy) = tiles(&session, 50);
    let program = example("loopback", ["loopback_dram_copy", "", ""])
        .accessor(Reader, &source)
        .accessor(Reader, &copy)
        .args(Reader, (&scratch(&session, 512), &source, &copy, 50));
    launch(&session, [program]);
    assert_close(&copy.read().unwrap(), &x, 0.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn noc_event_profiler() {
    let session = session();
    let (x, source, copy) = tiles(&session, 1);
    let program = example("profiler/test_noc_event_profiler", ["loopback_dram_copy", "", ""])
        .args(Reader, (&scratch(&session, 512), &source, 0, &copy, 0, 2048));
    launch(&session, [program]);
    assert_close(&copy.read().unwrap(), &x, 0.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn add_2_integers_in_riscv() {
    let session = session();
    let [a, b, sum] =
        [14_u32, 7, 0].map(|n| session.tensor_in(&array![[n]], U32, Layout::Row).unwrap());
    let [x, y, z] = [(); 3].map(|()| scratch(&session, 1));
    let program = example("add_2_integers_in_riscv", ["reader_writer_add_in_riscv", "", ""]);
    launch(&session, [program.args(Reader, [&a, &b, &sum, &x, &y, &z])]);
    let got: Array2<u32> = sum.read().unwrap();
    assert_eq!(got, array![[21]]);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn noc_tile_transfer() {
    let session = session();
    let (x, source, copy) = tiles(&session, 1);
    let [first, second] = [0, 4].map(|core| session.noc_coordinates(core).unwrap());
    let part = |files| with_tiles(example("NoC_tile_transfer", files), &[0, 1], 1).semaphore(0);
    let sender = part(["dataflow/reader0", "", "dataflow/writer0"])
        .compile_args(Reader, [0])
        .accessor(Reader, &source)
        .compile_args(Writer, [0, 1])
        .args(Reader, [&source])
        .args(Writer, [second.0, second.1, 0]);
    let receiver = part(["dataflow/reader1", "", "dataflow/writer1"])
        .cores(4..5)
        .compile_args(Reader, [0, 1])
        .compile_args(Writer, [1])
        .accessor(Writer, &copy)
        .args(Reader, [first.0, first.1, 0])
        .args(Writer, [&copy]);
    launch(&session, [sender, receiver]);
    assert_close(&copy.read().unwrap(), &x, 0.0);
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn multicast() {
    let session = session();
    let (x, source, _) = tiles(&session, 1);
    let copies = session.zeros([96, 32], Bf16).unwrap();
    let [from, first, last] = [0, 1, 3].map(|core| session.noc_coordinates(core).unwrap());
    let part = |files| {
        with_tiles(example("contributed/multicast", files), &[0, 16], 1).semaphore(0).semaphore(0)
    };
    let sender = part(["dataflow/coordinator_kernel", "", ""])
        .args(Reader, (first.0, first.1, last.0, last.1, 0, 1, 0, &source, 2048, 3));
    let result = copies.clone();
    let receivers = part([
        "dataflow/inbound_kernel",
        "compute/void_compute_kernel",
        "dataflow/outbound_kernel",
    ])
    .cores(1..4)
    .accessor(Writer, &copies)
    .args(Reader, [from.0, from.1, 0, 1])
    .core_args(Writer, move |core| (&result, core).into_args());
    launch(&session, [sender, receivers]);
    let want = concatenate(Axis(0), &[x.view(); 3]).unwrap();
    assert_close(&copies.read().unwrap(), &want, 0.0);
}

/// Pads 64 rows from 16 words to 32. Each word is a page.
#[test]
#[ignore = "needs tt-metal's examples"]
fn pad_multi_core() {
    const PAD: u32 = 0x4000_4000;
    let session = session();
    let words = Array2::from_shape_fn((64 * 16, 1), |(word, _)| word as u32);
    let source = session.tensor_in(&words, U32, Layout::Row).unwrap();
    let padded = session.zeros_in([64 * 32, 1], U32, Layout::Row).unwrap();
    let files = ["pad_reader_dims_rm_interleaved", "", "pad_writer_dims_rm_interleaved"];
    let result = padded.clone();
    let program = example("pad_multi_core", files)
        .cores(0..4)
        .buffer(Buffer::tiles(0, 32, U32).page_bytes(64))
        .buffer(Buffer::tiles(1, 32, U32).page_bytes(64))
        .buffer(Buffer::tiles(2, 512, U32).page_bytes(4))
        .buffer_sharing(1, 0)
        .buffer_sharing(2, 0)
        .compile_args(
            Reader,
            [64, 1, 16, 4, 64, 1, 32, 64, 0, 0, 1, 64, 1, PAD, 64, 0, 0, 1, 64, 0],
        )
        .accessor(Reader, &source)
        .compile_args(Writer, [0, 4, 64])
        .accessor(Writer, &padded)
        .core_args(Reader, move |core| (&source, 512, 32, 256 * core, 0, 0, 0).into_args())
        .core_args(Writer, move |core| (&result, 512, 32, 512 * core).into_args());
    launch(&session, [program]);
    let want = |(word, _)| if word % 32 < 16 { (word / 32 * 16 + word % 32) as u32 } else { PAD };
    let got: Array2<u32> = padded.read().unwrap();
    assert_eq!(got, Array2::from_shape_fn((64 * 32, 1), want));
}

/// Its buffer has 16 bytes, and it puts the second of its rows 64 bytes in.
#[test]
#[ignore = "needs tt-metal's examples"]
fn shard_data_rm_reads_past_its_buffer() {
    let session = session();
    let source = session.zeros_in([8, 2], Bf16, Layout::Row).unwrap();
    let program = example("shard_data_rm", ["reader_sharded_rm", "", ""])
        .buffer(Buffer::tiles(0, 4, Format::Bf16).page_bytes(4))
        .compile_args(Reader, [0])
        .accessor(Reader, &source)
        .args(Reader, (&source, 4, 64, 0));
    let error = attempt(&session, [program]).unwrap_err().to_string();
    assert!(error.contains("noc-range") && error.contains("noc_async_read(src_noc"), "{error}");
}
