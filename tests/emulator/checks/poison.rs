//! Poison in fresh buffers and in padding, and a tensor that does not fit its buffer.

use komorebi::{
    Buffer, Format, Kernel, Kernels, Layout, Program, Result, Session, Tensor,
    ndarray::{Array1, Array2, Ix2},
};
use test_support::PATIENCE;

use super::cases::emulator;

/// Launches a reader with this body, in which `tensor` is an accessor and `at` buffer 0's address.
fn launch(session: &Session, body: &str, buffer: Buffer, tensor: &Tensor) -> Result<()> {
    let source = format!(
        "#include <stdio.h>\n#include \"komorebi/device/km_worker.hpp\"\nvoid kernel_main() {{
            const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
            cb_reserve_back(0, 1);
            const uint32_t at = get_write_ptr(0);
            {body}
            noc_async_write_page(0, tensor, at);
            noc_async_write_barrier();\n}}"
    );
    let program = Program::builder("fresh").kernels(Kernels::new().source(Kernel::Reader, source));
    let program = program.cores(1..2).buffer(buffer).accessor(Kernel::Reader, tensor);
    session.launch(&program.args(Kernel::Reader, [tensor]).build()?, PATIENCE).map(drop)
}

#[test]
fn a_fresh_page_is_poison_at_each_launch_but_where_the_kernel_has_written() {
    let session = emulator().open().unwrap();
    let by_pointer = "*km::l1(at) = 0x373737;";
    let by_library = "snprintf((char*)at, 4, \"%u\", 776 + at / at);";
    // Small pages are filled at the launch, and large ones when they are first used.
    for (body, words) in [(by_pointer, 16), (by_pointer, 1024), (by_library, 1024)] {
        let tensor = session.zeros_in([words], Format::U32, Layout::Row).unwrap();
        let buffer = Buffer::tiles(0, 2, Format::U32).page_bytes(4 * words);
        launch(&session, body, buffer, &tensor).unwrap();
        let page: Array1<u32> = tensor.read().unwrap();
        assert_eq!(page.to_vec()[..3], [0x37_3737, 0x5A5A_5A5A, 0xDBDB_DBDB], "{body}");
    }
}

#[test]
fn every_row_and_column_of_padding_has_both_signs_and_by_default_it_is_zero() {
    for format in [Format::Bf16, Format::F32, Format::Bfp8, Format::Bfp4] {
        let whole_tile = |session: Session| {
            let short = session.tensor(&Array2::from_elem((3, 32), -7.0), format).unwrap();
            let whole = session.zeros([32, 32], format).unwrap();
            whole.write_pages(0, &short.read_pages(0..1).unwrap()).unwrap();
            whole.read::<f64, Ix2>().unwrap().slice_move(komorebi::ndarray::s![3.., ..])
        };
        assert!(whole_tile(emulator().open().unwrap()).iter().all(|&value| value == 0.0));
        let padding = whole_tile(emulator().poison(true).open().unwrap());
        for line in padding.rows().into_iter().chain(padding.columns()) {
            let has = |sign: f64| line.iter().any(|value| value * sign > 1e15);
            assert!(has(1.0) && has(-1.0), "{format}: {line}");
        }
    }
}

#[test]
fn a_page_of_f32_in_a_buffer_of_bf16_is_blamed_on_the_formats() {
    let session = emulator().open().unwrap();
    let tensor = session.zeros([32, 32], Format::F32).unwrap();
    let read = "noc_async_read_page(0, tensor, at); noc_async_read_barrier();";
    for (body, pages) in [(read, 2), (read, 1), ("", 1)] {
        let error = launch(&session, body, Buffer::tiles(0, pages, Format::Bf16), &tensor);
        let error = error.unwrap_err().to_string();
        assert!(error.contains("tensor is f32") && error.contains("buffer 0 is bf16"), "{error}");
    }
}
