//! Kernels that are written for an older tt-metal, or lean on what its headers bring in.

use komorebi::{
    Buffer, Error, Format,
    Kernel::{Compute, Reader, Writer},
    Kernels, Program,
    ndarray::Array2,
};
use test_support::PATIENCE;

use super::small;

const READER: &str = r#"#include <stdint.h>
#include "dataflow_api.h"
void kernel_main() {
    const InterleavedAddrGenFast<true> source = {
        .bank_base_address = get_arg_val<uint32_t>(0),
        .page_size = uint32_t(get_tile_size(tt::CB::c_in0)),
        .data_format = get_dataformat(tt::CB::c_in0)};
    for (uint32_t tile = 0; tile < 9; tile++) {
        cb_reserve_back(tt::CB::c_in0, 1);
        noc_async_read_tile(tile, source, get_write_ptr(tt::CB::c_in0));
        noc_async_read_barrier();
        cb_push_back(tt::CB::c_in0, 1);
    }
}"#;

const COMPUTE: &str = r#"#include "compute_kernel_api/eltwise_binary.h"
#include "debug/dprint.h"
namespace NAMESPACE {
void MAIN {
    binary_op_init_common(tt::CB::c_in0, tt::CB::c_in0, tt::CB::c_out0);
    add_tiles_init(tt::CB::c_in0, tt::CB::c_in0);
    for (uint32_t tile = 0; tile < 9; tile++) {
        cb_wait_front(tt::CB::c_in0, 1);
        cb_reserve_back(tt::CB::c_out0, 1);
        acquire_dst();
        add_tiles(tt::CB::c_in0, tt::CB::c_in0, 0, 0, 0);
        pack_tile(0, tt::CB::c_out0);
        release_dst();
        cb_push_back(tt::CB::c_out0, 1);
        cb_pop_front(tt::CB::c_in0, 1);
    }
    DPRINT_MATH(DPRINT << "done" << ENDL());
}
}"#;

/// This one is current, and has no include.
const WRITER: &str = r#"void kernel_main() {
    const InterleavedAddrGen<true> result{get_arg_val<uint32_t>(0), align(2000, 128)};
    for (uint32_t tile : {0, 1, 2, 3, 4, 5, 6, 7, 8}) {
        cb_wait_front(16, 1);
        noc_async_write_page(tile, result, get_read_ptr(16));
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
    DPRINT("{}\n", std::min(1, 2));
}"#;

#[test]
fn an_older_kernel_runs_with_one_warning_that_gives_the_current_spelling() {
    let x = Array2::from_shape_fn((96, 96), |(row, column)| (row + column) as f32);
    // The second session finds the kernels in the cache.
    for _ in 0..2 {
        let session = small().on_print(|_, _, _| ()).open().unwrap();
        let source = session.tensor(&x, Format::Bf16).unwrap();
        let result = session.zeros([96, 96], Format::Bf16).unwrap();
        let kernels = Kernels::new().source(Reader, READER).source(Compute, COMPUTE);
        let program = Program::builder("older")
            .kernels(kernels.source(Writer, WRITER))
            .cores(0..1)
            .buffer(Buffer::tiles(0, 2, Format::Bf16))
            .buffer(Buffer::tiles(16, 2, Format::Bf16))
            .args(Reader, [&source])
            .args(Writer, [&result]);
        session.launch(&program.build().unwrap(), PATIENCE).unwrap_or_else(|it| panic!("{it}"));
        let got: Array2<f32> = result.read().unwrap();
        assert_eq!(got, &x * 2.0);

        let warnings = Vec::from_iter(session.warnings().iter().map(ToString::to_string));
        assert_eq!(warnings.len(), 2, "{warnings:#?}");
        for words in [
            r#"write "api/dataflow/dataflow_api.h" for "dataflow_api.h""#,
            r#"2 | #include "dataflow_api.h""#,
            r#""api/compute/eltwise_binary.h" for "compute_kernel_api/eltwise_binary.h", "api/debug"#,
            "`void kernel_main()`, in no namespace, for `void MAIN`",
        ] {
            assert!(warnings.iter().any(|it| it.contains(words)), "{words}: {warnings:#?}");
        }
    }
}

#[test]
fn what_neither_spelling_has_is_a_compile_error_that_names_it() {
    let session = small().open().unwrap();
    for (source, name) in [
        (r#"#include "compute_kernel_api/nothing.h""#, "api/compute/nothing.h"),
        (r#"#include "debug/mine.h""#, " debug/mine.h"),
        ("void kernel_main() { std::nothing(); }", "'nothing' is not a member"),
    ] {
        let program = Program::builder("lacks").kernels(Kernels::new().source(Compute, source));
        let error = session.compile(&program.build().unwrap()).unwrap_err();
        assert!(matches!(error, Error::Compile { .. }), "{error}");
        assert!(error.to_string().contains(name), "{error}");
    }
}
