//! The four matmuls, on 8 x 6 tiles times 6 x 8.

use komorebi::{
    Arg,
    Format::Bf16,
    IntoArgs,
    Kernel::{Compute, Reader, Writer},
    ProgramBuilder, Result, Session, Tensor,
};

use super::{assert_close, attempt, builder, example, numbers, session, with_tiles};

const M: usize = 8;
const K: usize = 6;
const N: usize = 8;

/// Checks the product, unless the launch fails. `parts` gets the operands and the result.
fn multiply(
    session: &Session,
    parts: impl FnOnce(&Session, [Tensor; 3]) -> Vec<ProgramBuilder>,
) -> Result<()> {
    // Each sum is an integer below 256, so 16-bit registers lose nothing.
    let [x, y] = [(M, K), (K, N)].map(|(rows, columns)| {
        numbers(32 * rows, 32 * columns, rows as u64).mapv(|x| x.trunc().clamp(-1.0, 1.0))
    });
    let [a, b] = [&x, &y].map(|matrix| session.tensor(matrix, Bf16).unwrap());
    let product = session.zeros([32 * M, 32 * N], Bf16).unwrap();
    let accessors = |part: ProgramBuilder| {
        part.accessor(Reader, &a).accessor(Reader, &b).accessor(Writer, &product)
    };
    let parts = parts(session, [&a, &b, &product].map(Tensor::clone));
    attempt(session, parts.into_iter().map(accessors))?;
    assert_close(&product.read().unwrap(), &x.dot(&y), 0.0);
    Ok(())
}

fn assert_multiplies(parts: impl FnOnce([Tensor; 3]) -> Vec<ProgramBuilder>) {
    multiply(&session(), |_, tensors| parts(tensors)).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn matmul_single_core() {
    assert_multiplies(|[a, b, product]| {
        let files =
            ["dataflow/reader_single_core_mm", "compute/mm", "dataflow/writer_single_core_mm"];
        let program = with_tiles(example("matmul/matmul_single_core", files), &[0, 1, 16], 2)
            .compile_args(Compute, [M, K, N])
            .args(Reader, (&a, &b, M, K, N))
            .args(Writer, (&product, M, N));
        vec![program]
    });
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn matmul_multi_core() {
    assert_multiplies(|[a, b, product]| {
        let reader = "dataflow/reader_mm_output_tiles_partitioned";
        let files = [reader, "compute/mm", "dataflow/writer_unary_interleaved_start_id"];
        let program = with_tiles(example("matmul/matmul_multi_core", files), &[0, 1, 16], 2)
            .cores(0..8)
            .core_args(Reader, move |core| (&a, &b, M, K, N, 8 * core, 8).into_args())
            .args(Compute, [8, K])
            .core_args(Writer, move |core| (&product, 8, 8 * core).into_args());
        vec![program]
    });
}

/// The core at `column` and `row` of a 4 x 2 grid, with 4 x 2 tiles of the result in two subblocks.
/// It takes 2 tiles of k at a time. `multicasts` go among the reader's arguments.
fn block(
    reader: &str,
    (column, row): (usize, usize),
    [a, b, product]: &[Tensor; 3],
    multicasts: Vec<Arg>,
) -> ProgramBuilder {
    let left = (a, 4 * K * row, 1, K, 2, 2, 4, 8).into_args();
    let right = (b, 2 * column, 1, N, 2 * N, 2, 2, 4, K / 2).into_args();
    let reader = format!("dataflow/reader_bmm_tile_layout{reader}");
    let files = [&reader, "compute/bmm_large_block_zm", "dataflow/writer_bmm_tile_layout"];
    let mut writer = (product, 2 * column + 4 * N * row).into_args();
    writer.extend([1, N, 2, 2 * N, 2, 2, 4, 1, 2, M * N, 1].into_args());
    let program = with_tiles(example("matmul/matmul_common", files), &[0, 1], 16);
    with_tiles(program, &[16, 24], 8)
        .buffer_sharing(24, 16)
        .cores(4 * row + column..4 * row + column + 1)
        .compile_args(Compute, [2, 2, 8, 4, 1, 4, 2, K / 2, 2, 2, 4, 1])
        .args(Reader, [left, right, multicasts, [M * K, K * N, 1, 0].into_args()].concat())
        .args(Writer, writer)
}

#[test]
#[ignore = "needs tt-metal's examples"]
fn matmul_multicore_reuse() {
    assert_multiplies(|tensors| {
        (0..8).map(|core| block("", (core % 4, core / 4), &tensors, Vec::new())).collect()
    });
}

/// Its senders return with no barrier after their last multicast.
#[test]
#[ignore = "needs tt-metal's examples"]
fn matmul_multicore_reuse_mcast_leaves_a_write_unfinished_and_is_otherwise_right() {
    let parts = |session: &Session, tensors| {
        let at = |column, row| <[u32; 2]>::from(session.noc_coordinates(4 * row + column).unwrap());
        let part = |(column, row)| {
            let role = |index| if index == 0 { "sender" } else { "receiver" };
            let reader = format!("_in0_{}_in1_{}", role(column), role(row));
            // The last and the first receiver, their number, the sender, and two semaphores.
            let along_row = [&at(3, row)[..], &at(1, row), &[3], &at(0, row), &[0, 1]].concat();
            let down = [&at(column, 1)[..], &at(column, 1), &[1], &at(column, 0), &[2, 3]].concat();
            let program =
                block(&reader, (column, row), &tensors, [along_row, down].concat().into_args());
            (0..4).fold(program.reader_noc(u8::from(column > 0)), |it, _| it.semaphore(0))
        };
        (0..8).map(|core| part((core % 4, core / 4))).collect()
    };
    let error = multiply(&session(), parts).unwrap_err().to_string();
    assert!(error.contains("noc-unfinished") && error.contains("_set_multicast("), "{error}");
    let lenient = builder().allow("noc-unfinished").open().unwrap();
    multiply(&lenient, parts).unwrap_or_else(|error| panic!("{error}"));
}
