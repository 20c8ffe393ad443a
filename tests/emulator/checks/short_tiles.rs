//! Short tiles must be written from a buffer of their own height.

use std::time::Duration;

use komorebi::{
    Buffer, Format, Kernel, Kernels, Layout, Program, Result, Session, ndarray::Array2,
};

use super::cases::{assert_snapshot, emulator};

const READER: &str = "void kernel_main() {
    const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0), 64);
    cb_reserve_back(0, 1);
    noc_async_read_page(0, tensor, get_write_ptr(0));
    noc_async_read_barrier();
    cb_push_back(0, 1);
}
";
const COMPUTE: &str = r#"#include "api/compute/compute_kernel_hw_startup.h"
#include "api/compute/tile_move_copy.h"
void kernel_main() {
    compute_kernel_hw_startup(0, 16);
    copy_init(0);
    cb_wait_front(0, 1);
    cb_reserve_back(16, 1);
    tile_regs_acquire();
    copy_tile(0, 0, 0);
    tile_regs_commit();
    tile_regs_wait();
    pack_tile(0, 16);
    tile_regs_release();
    cb_push_back(16, 1);
    cb_pop_front(0, 1);
}
"#;
const WRITER: &str = "void kernel_main() {
    const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0), 64);
    cb_wait_front(16, 1);
    noc_async_write_page(0, tensor, get_read_ptr(16));
    noc_async_write_barrier();
    cb_pop_front(16, 1);
}
";

/// Copies a row of 32 numbers through buffers whose tiles have so many rows.
fn copy(session: &Session, row: &Array2<f32>, [from, to]: [u32; 2]) -> Result<Array2<f32>> {
    let x = session.tensor_in(row, Format::Bf16, Layout::ShortTile(1))?;
    let y = session.zeros_in([1, 32], Format::Bf16, Layout::ShortTile(1))?;
    let files = [("reader.cpp", READER), ("compute.cpp", COMPUTE), ("writer.cpp", WRITER)];
    let program = Program::builder("row")
        .kernels(Kernels::embedded("row", &files))
        .cores(0..1)
        .buffer(Buffer::tiles(0, 1, Format::Bf16).tile_rows(from))
        .buffer(Buffer::tiles(16, 1, Format::Bf16).tile_rows(to))
        .accessor(Kernel::Reader, &x)
        .accessor(Kernel::Writer, &y)
        .args(Kernel::Reader, (&x,))
        .args(Kernel::Writer, (&y,));
    session.launch(&program.build()?, Duration::from_secs(60))?;
    y.read()
}

#[test]
fn a_short_tile_that_is_cut_from_the_start_of_a_taller_one_gets_a_warning() {
    let session = emulator().open().unwrap();
    let row = Array2::from_shape_fn((1, 32), |(_, column)| column as f32);
    assert_eq!(copy(&session, &row, [1, 1]).unwrap(), row);
    // The row is then only 32 of a whole tile's elements, and comes back in the same places.
    assert_eq!(copy(&session, &row, [32, 32]).unwrap(), row);
    assert_eq!(session.warnings(), []);
    assert_ne!(copy(&session, &row, [1, 32]).unwrap(), row);
    assert_snapshot("taller_tiles", "tile-height", &session.warnings()[0]);
}
