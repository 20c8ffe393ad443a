//! The small names and habits of the original Komorebi's kernels.

use std::path::PathBuf;

use komorebi::{
    Broadcast, Buffer, Command, Dynamic, Format,
    Kernel::{Compute, Reader},
    Kernels, Layout, Program, Result,
    ndarray::Array2,
};
use test_support::{call, repository};

use super::small;

fn kernel(name: &str) -> PathBuf {
    repository("tests/emulator/kernel_api/kernels/original").join(name)
}

#[test]
fn a_reader_has_its_helpers_and_may_poll_the_clock() -> Result<()> {
    let session = small().open()?;
    let row = Array2::from_shape_fn((1, 16), |(_, column)| column as u32);
    let source = session.tensor_in(&row, Format::U32, Layout::Row)?;
    let copy = session.zeros_in([1, 16], Format::U32, Layout::Row)?;
    let out = session.zeros_in([3, 10], Format::U32, Layout::Sharded)?;
    let program = Program::builder("original")
        .kernels(Kernels::new().file(Reader, kernel("reader.cpp")))
        .handler("find", 1)
        .buffer(Buffer::tiles(0, 3, Format::U32).page_bytes(64))
        .buffer(Buffer::tiles(1, 1, Format::Bf16))
        .broadcast(Broadcast::rows(1).args_first())
        .accessor(Reader, &source)
        .accessor(Reader, &copy)
        .args(Reader, [77]);
    let run = session.load(&program.build()?)?;
    for cycles in [1000, 3_000_000] {
        call(&run, Command::new("find").cores(0..1).args((&out, &source, &copy, cycles, 11)))?;
        let got: Array2<u32> = out.read()?;
        let waited = got[[0, 7]];
        assert!((cycles..cycles + cycles / 50 + 100).contains(&waited), "{waited}");
        assert_eq!(got.row(0).to_vec(), [1, 1, 11, u32::MAX, 1, 0, 0, waited, 2, 77]);
    }
    let copied: Array2<u32> = copy.read()?;
    assert_eq!(copied, row);
    Ok(())
}

#[test]
fn a_send_beyond_the_quota_may_give_up() -> Result<()> {
    let session = small().open()?;
    let program = Program::builder("quota")
        .kernels(Kernels::new().file(Compute, kernel("compute.cpp")))
        .handler("send", 1)
        .dynamic(Dynamic::new("send").counters(1).max_live(8))
        .args(Compute, [4]);
    let run = session.load(&program.build()?)?;
    call(&run, Command::new("send").args([0]))?;
    let error = call(&run, Command::new("send").args([1])).unwrap_err().to_string();
    assert!(error.contains("none of its quota left"), "{error}");
    Ok(())
}
