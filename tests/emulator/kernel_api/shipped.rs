//! Programs made of the ttnn wheel's kernels, unchanged. `.ci/ttnn` installs them, names their
//! tree in `KOMOREBI_TTNN` and runs these.

use std::{env, path::PathBuf};

use komorebi::{
    Buffer, Format,
    Format::Bf16,
    IntoArgs,
    Kernel::{self, Compute, Reader, Writer},
    Kernels, Layout, Program, ProgramBuilder, Session, Sharding, Tensor,
    ndarray::{Array2, Axis, s},
};
use test_support::{PATIENCE, Random};

use super::small;

const UNARY: &str = "operations/eltwise/unary/device/kernels";
const BCAST: &str = "operations/data_movement/bcast/device/kernels";
const MATMUL: &str = "operations/matmul/device/kernels";
const REDUCE: &str = "operations/reduction/generic/device/kernels";

fn wheel() -> PathBuf {
    env::var_os("KOMOREBI_TTNN").expect("run these tests with .ci/ttnn").into()
}

/// One core's reader, compute kernel and writer, as paths under the wheel's `ttnn/cpp/ttnn`.
pub fn program(files: [&str; 3]) -> ProgramBuilder {
    let file = |kernels: Kernels, (kernel, path): (Kernel, &str)| {
        kernels.file(kernel, wheel().join(format!("ttnn/cpp/ttnn/{path}.cpp")))
    };
    let kernels = Kernel::ALL.into_iter().zip(files).fold(Kernels::new(), file);
    let program = Program::builder("shipped").kernels(kernels).cores(0..1);
    ["", "ttnn", "ttnn/cpp"]
        .into_iter()
        .fold(program, |all, path| all.include_dir(wheel().join(path)))
}

fn tile_reader() -> String {
    format!("{UNARY}/dataflow/reader_unary_interleaved_start_id")
}

fn tile_writer() -> String {
    format!("{UNARY}/dataflow/writer_unary_interleaved_start_id")
}

/// Settings that many programs share.
pub trait Parts: Sized {
    fn reading(self, source: &Tensor) -> Self;
    fn writing(self, cb: u32, result: &Tensor) -> Self;
    fn with(self, kernel: Kernel, args: &[(&str, u32)]) -> Self;
}

impl Parts for ProgramBuilder {
    fn reading(self, source: &Tensor) -> Self {
        self.accessor(Reader, source).args(Reader, (source, source.pages(), 0))
    }

    fn writing(self, cb: u32, result: &Tensor) -> Self {
        self.compile_args(Writer, [cb])
            .accessor(Writer, result)
            .args(Writer, (result, result.pages(), 0))
    }

    fn with(self, kernel: Kernel, args: &[(&str, u32)]) -> Self {
        args.iter().fold(self, |all, &(name, value)| all.named_compile_arg(kernel, name, value))
    }
}

pub fn tiles(index: u32, pages: usize) -> Buffer {
    Buffer::tiles(index, pages, Bf16)
}

/// Multiples of an eighth from -2 to 2, which bf16 holds.
pub fn numbers(rows: usize, columns: usize) -> Array2<f32> {
    let mut random = Random((rows * 1000 + columns) as u64);
    Array2::from_shape_fn((rows, columns), |_| (random.below(33) as f32 - 16.0) / 8.0)
}

/// A session, a matrix of 2 x 3 tiles, the same as a tensor, and a result of its shape.
fn start() -> (Session, Array2<f32>, Tensor, Tensor) {
    let (session, x) = (small().open().unwrap(), numbers(64, 96));
    let (source, result) =
        (session.tensor(&x, Bf16).unwrap(), session.zeros([64, 96], Bf16).unwrap());
    (session, x, source, result)
}

fn launch(session: &Session, program: ProgramBuilder, result: &Tensor) -> Array2<f32> {
    let launched = session.launch(&program.build().unwrap(), PATIENCE);
    launched.unwrap_or_else(|error| panic!("{error}"));
    result.read().unwrap()
}

/// Within one rounding to bf16.
#[track_caller]
fn assert_close(got: &Array2<f32>, want: &Array2<f32>) {
    assert_eq!(got.shape(), want.shape());
    for ((at, got), want) in got.indexed_iter().zip(want) {
        assert!((got - want).abs() <= want.abs() / 128.0, "{at:?} is {got}, not {want}");
    }
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn copy_through_kernel_lib() {
    let (session, x, source, result) = start();
    let program = program([&tile_reader(), "kernel/compute/eltwise_copy", &tile_writer()])
        .buffer(tiles(0, 2))
        .buffer(tiles(16, 2))
        .compile_args(Compute, [6]);
    assert_eq!(launch(&session, program.reading(&source).writing(16, &result), &result), x);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn transpose() {
    let (session, x, source, _) = start();
    let result = session.zeros([96, 64], Bf16).unwrap();
    let reader = "operations/data_movement/transpose/device/kernels/dataflow/\
                  reader_unary_transpose_wh_interleaved_start_id";
    let program = program([reader, "kernel/compute/transpose_wh", &tile_writer()])
        .named_buffer("in0", tiles(0, 2))
        .buffer(tiles(16, 2))
        .named_tensor(Reader, "src", &source)
        .arg_names(Reader, ["num_tiles", "start_id", "start_ht", "start_wt", "Ht", "Wt", "HtWt"])
        .args(Reader, [6, 0, 0, 0, 2, 3, 6])
        .compile_args(Compute, [6]);
    assert_eq!(launch(&session, program.writing(16, &result), &result), x.t());
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn tilize_through_kernel_lib() {
    let (session, x, _, result) = start();
    let source = session.tensor_in(&x, Bf16, Layout::Row).unwrap();
    let reader = "operations/data_movement/tilize/device/kernels/dataflow/\
                  reader_unary_stick_layout_split_rows_singlecore";
    let shape = [("tile_height", 32), ("num_sticks", 64), ("start_stick_id", 0)];
    let blocks =
        [("num_tiles_per_block", 3), ("block_width_size", 192), ("num_full_blocks_in_row", 1)];
    let program = program([reader, "kernel/compute/tilize", &tile_writer()])
        .named_buffer("in", tiles(0, 3))
        .buffer(tiles(16, 3))
        .named_tensor(Reader, "src", &source)
        .with(Reader, &[shape, blocks].concat())
        .compile_args(Compute, [2, 3]);
    assert_eq!(launch(&session, program.writing(16, &result), &result), x);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn untilize_through_kernel_lib() {
    let (session, x, source, _) = start();
    // The writer moves the rows a tile's bytes at a time.
    let result = session.zeros_in([6, 1024], Bf16, Layout::Row).unwrap();
    let compute = "operations/data_movement/untilize/device/kernels/compute/untilize";
    let program = program([&tile_reader(), compute, &tile_writer()])
        .buffer(tiles(0, 3))
        .buffer(tiles(16, 3))
        .compile_args(Compute, [2, 3, 0, 16]);
    let got = launch(&session, program.reading(&source).writing(16, &result), &result);
    assert_eq!(got.to_shape((64, 96)).unwrap(), x);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn gelu_with_the_unary_kernel() {
    let (session, x, source, result) = start();
    let compute = format!("{UNARY}/compute/eltwise_sfpu");
    let program = program([&tile_reader(), &compute, &tile_writer()])
        .buffer(tiles(0, 2))
        .buffer(tiles(2, 2))
        .define("SFPU_OP_GELU_INCLUDE", 1)
        .define("SFPU_OP_CHAIN_0", "gelu_tanh_tile_init(); gelu_tanh_tile(0);")
        .args(Compute, [6]);
    let want = x.mapv(|x| 0.5 * x * (1.0 + (0.797_884_6 * (x + 0.044715 * x * x * x)).tanh()));
    assert_close(&launch(&session, program.reading(&source).writing(2, &result), &result), &want);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn typecast_through_kernel_lib() {
    let (session, x, source, _) = start();
    let result = session.zeros([64, 96], Format::I32).unwrap();
    let compute = "operations/copy/typecast/device/kernels/compute/eltwise_typecast";
    let program = program([&tile_reader(), compute, &tile_writer()])
        .named_buffer("in", tiles(0, 2))
        .named_buffer("out", Buffer::tiles(2, 3, Format::I32))
        .fp32_accumulate(true)
        .with(Compute, &[("per_core_block_cnt", 2), ("per_core_block_dim", 3)])
        .with(Compute, &[("in_data_format", 5), ("out_data_format", 8)]);
    let got = launch(&session, program.reading(&source).writing(2, &result), &result);
    assert_eq!(got, x.mapv(f32::trunc));
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn subtraction_with_the_packers_relu() {
    let (session, x, source, result) = start();
    let y = x.slice(s![..;-1, ..]).to_owned();
    let other = session.tensor(&y, Bf16).unwrap();
    let [reader, compute] =
        ["dataflow/reader_binary_interleaved_start_id", "compute/eltwise_binary_kernel"]
            .map(|file| format!("operations/eltwise/binary/device/kernels/{file}"));
    let program = program([&reader, &compute, &tile_writer()])
        .buffer(tiles(0, 2))
        .buffer(tiles(1, 2))
        .buffer(tiles(2, 2))
        .define("ELTWISE_OP", "sub_tiles")
        .define("ELTWISE_OP_TYPE", "EltwiseBinaryType::ELWSUB")
        .define("PACK_RELU", 1)
        .compile_args(Reader, [0])
        .accessor(Reader, &source)
        .accessor(Reader, &other)
        .args(Reader, (&source, &other, 6, 0, 0, 0, 0))
        .args(Compute, [3, 2]);
    assert_eq!(
        launch(&session, program.writing(2, &result), &result),
        (x - y).mapv(|d| d.max(0.0))
    );
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn product_with_a_broadcast_row_through_kernel_lib() {
    let (session, x, source, result) = start();
    let row = numbers(1, 96);
    let other = session.tensor(&row, Bf16).unwrap();
    let (reader, compute) = (
        format!("{BCAST}/dataflow/reader_bcast_h_interleaved"),
        format!("{BCAST}/compute/bcast_h"),
    );
    let program = program([&reader, &compute, &tile_writer()])
        .named_buffer("in0", tiles(0, 2))
        .named_buffer("in1", tiles(1, 2))
        .named_buffer("out", tiles(16, 2))
        .define("CHAIN_BCAST_OP", "compute_kernel_lib::BinaryFpuOp::Mul")
        .define("CHAIN_BCAST_DIM", "compute_kernel_lib::BroadcastDim::Row")
        .accessor(Reader, &source)
        .accessor(Reader, &other)
        .args(Reader, (&source, 0, 0, 6, &other, 0, 0, 3, 6, 1, 2, 3, 1))
        .arg_names(Compute, ["B", "Ht", "Wt"])
        .args(Compute, [1, 2, 3]);
    assert_close(&launch(&session, program.writing(16, &result), &result), &(x * row));
}

/// Gives the matrix, and its reduction as a result of this shape.
fn reduce(pool: &str, dim: &str, shape: [usize; 2]) -> (Array2<f32>, Array2<f32>) {
    let (session, x, source, _) = start();
    let result = session.zeros(shape, Format::F32).unwrap();
    let reader = format!("{REDUCE}/dataflow/reader_unary_reduce_universal_start_id");
    let program = program([&reader, &format!("{REDUCE}/compute/reduce"), &tile_writer()])
        .named_buffer("in0", tiles(0, 2))
        .named_buffer("scaler", tiles(2, 1))
        .named_buffer("out", Buffer::tiles(3, 2, Format::F32))
        .fp32_accumulate(true)
        .define("REDUCE_OP", format!("ckernel::PoolType::{pool}"))
        .define("REDUCE_DIM", format!("ckernel::ReduceDim::REDUCE_{dim}"))
        .named_tensor(Reader, "src", &source)
        .with(Reader, &[("num_tiles", 6), ("start_id", 0), ("tiles_per_batch", 2)])
        .named_compile_arg(Reader, "scaler_bits", 1.0)
        .with(Compute, &[("Ht", 2), ("Wt", 3), ("NC", 1), ("enable_fp32_sfpu", 0)]);
    (x, launch(&session, program.writing(3, &result), &result))
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn sums_of_rows_through_kernel_lib() {
    let (x, got) = reduce("SUM", "ROW", [64, 1]);
    assert_eq!(got.column(0), x.sum_axis(Axis(1)));
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn minima_of_rows_on_the_vector_unit_through_kernel_lib() {
    let (x, got) = reduce("MIN", "ROW", [64, 1]);
    assert_eq!(got.column(0), x.fold_axis(Axis(1), f32::MAX, |a, b| a.min(*b)));
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn matmul_tile_by_tile() {
    let (session, x, left, _) = start();
    let y = numbers(96, 64);
    let (right, result) =
        (session.tensor(&y, Bf16).unwrap(), session.zeros([64, 64], Bf16).unwrap());
    let reader = format!("{MATMUL}/dataflow/reader_bmm_8bank_output_tiles_partitioned");
    let names = [("cb_in0", 0), ("cb_in1", 1), ("cb_out", 16)];
    let program = program([&reader, &format!("{MATMUL}/compute/bmm"), &tile_writer()])
        .buffer(tiles(0, 2))
        .buffer(tiles(1, 2))
        .buffer(tiles(16, 2))
        .fp32_accumulate(true)
        .compile_args(Reader, [0, 0])
        .accessor(Reader, &left)
        .accessor(Reader, &right)
        .args(Reader, (&left, &right, 2, 3, 2, 6, 6, 1, 1, 0, 4, 4))
        .with(Reader, &names)
        .with(Compute, &names)
        .compile_args(Compute, [1, 2, 3, 2]);
    assert_close(&launch(&session, program.writing(16, &result), &result), &x.dot(&y));
}

/// 2 x 6 tiles times 6 x 6, in three steps along k. The first of three cores multicasts the left
/// operand, and each has two columns of the right. The packer adds the partial sums.
/// ttnn's blocked matmul of 2 x 6 tiles by 6 x 6, but for its reader's arguments. Core n makes the
/// result's columns of tiles 2 n and 2 n + 1.
fn matmul(
    reader: &str,
    right: Tensor,
    result: Tensor,
    cores: std::ops::Range<usize>,
) -> ProgramBuilder {
    let names = [
        ("cb_in0", 0),
        ("cb_in1", 1),
        ("cb_out", 4),
        ("cb_intermed0", 5),
        ("cb_sparsity", 6),
        ("cb_in0_transposed", 0),
        ("num_active", 0),
    ];
    let compute = format!("{MATMUL}/compute/bmm_large_block_zm_fused_bias_activation");
    let writer = format!("{MATMUL}/dataflow/reader_bmm_tile_layout_in1_sender_writer_padding");
    let (program, first) = (program([reader, &compute, &writer]), cores.start);
    (Kernel::ALL.into_iter().fold(program, |program, kernel| program.with(kernel, &names)))
        .cores(cores)
        .buffer(tiles(0, 8))
        .buffer(tiles(1, 8))
        .buffer(tiles(4, 4))
        .buffer(Buffer::tiles(5, 4, Format::F32).unpack_to_registers())
        .buffer(tiles(6, 1))
        .semaphore(0)
        .semaphore(0)
        .fp32_accumulate(true)
        .define("FP32_DEST_ACC_EN", 1)
        .define("PACKER_L1_ACC", 1)
        .compile_args(Compute, [2, 1, 4, 4, 1, 4, 2, 3, 1, 1, 2, 2, 4, 1, 4, 0, 0, 0])
        .kernel_define(Writer, "SKIP_MCAST", 1)
        // The right operand's strides and blocks; no multicast, one batch; the result's.
        .compile_args(Writer, [1, 6, 12, 2, 2, 2, 4, 3, 1, 1])
        .compile_args(Writer, [0, 0, 0, 0, 36, 1, 1, 0, 0])
        .compile_args(Writer, [1, 6, 2, 12, 2, 12, 2, 2, 4, 12, 0, 0, 0, 0])
        .compile_args(Writer, [2, 2048, 2, 2048, 2, 2048])
        .core_args(Writer, move |core| {
            let column = 2 * (first + core);
            let mut args = (&right, column, 0, 0, 0, 0, 0, &result, column).into_args();
            args.extend([2, 1, 2, 0, 1, 1, 2, 0, 0, 0, 0, 1].into_args());
            args
        })
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn multicast_matmul() {
    let session = small().open().unwrap();
    let (x, y) = (numbers(64, 192), numbers(192, 192));
    let [left, right] = [&x, &y].map(|matrix| session.tensor(matrix, Bf16).unwrap());
    let result = session.zeros([64, 192], Bf16).unwrap();
    let part = |name, cores| {
        let reader = format!("{MATMUL}/dataflow/reader_bmm_tile_layout_{name}");
        matmul(&reader, right.clone(), result.clone(), cores)
    };
    let sender = part("in0_sender_padding", 0..1)
        // The left operand's strides and blocks; the semaphores and receivers; one batch.
        .compile_args(Reader, [1, 6, 2, 12, 2, 2, 4, 0, 0, 0, 0, 0, 3, 1, 1])
        .compile_args(Reader, [0, 1, 2, 2, 12, 1, 1, 0, 0, 0, 1, 0, 0])
        .compile_args(Reader, [2, 2048, 2, 2048, 0])
        .args(Reader, (&left, 0, 2, 2, 3, 2, 2, 0));
    let receivers = part("in0_receiver", 1..3)
        .compile_args(Reader, [4, 3, 1, 1, 0, 1, 1, 0])
        .args(Reader, [1, 2]);
    let programs = [sender, receivers].map(|program| program.build().unwrap());
    let launched = session.launch_together(programs.each_ref(), PATIENCE);
    launched.unwrap_or_else(|error| panic!("{error}"));
    assert_close(&result.read().unwrap(), &x.dot(&y));
}

/// A product whose left operand is sharded, and whose result is sharded by width. The first
/// `senders` of the three cores multicast their shards.
fn sharded_matmul(session: &Session, left: &Tensor, senders: u32) -> komorebi::Result<Array2<f32>> {
    let result = session.sharded_zeros([64, 192], Bf16, Layout::Tile, &Sharding::width(0..3))?;
    let right = session.tensor(&numbers(192, 192), Bf16)?;
    let mover = |name| format!("{MATMUL}/dataflow/reader_bmm_tile_layout_{name}");
    let reader = mover("in0_sender_receiver_padding_block_sharded");
    let program = matmul(&reader, right, result.clone(), 0..3)
        .named_compile_arg(Reader, "cb_in0_sharded", 2)
        .buffer_over(2, left)
        .buffer_over(4, &result)
        .kernel_define(Writer, "OUT_SHARDED", 1)
        // The blocks; the semaphores, and a row of three cores; the senders, a shard and a block.
        .compile_args(Reader, [1, 1, 4, 8192, 0, 0, 3, 1, 1, 0, 1, 3, 3])
        .compile_args(Reader, [senders, 1, 0, 6 / senders, 2, 2, 2, 1, 0])
        .core_args(Reader, move |core| {
            Vec::from_iter([core as u32, 1, 2, 3, 2].into_iter().chain(1..=senders).chain([2]))
        });
    session.launch(&program.build()?, PATIENCE)?;
    result.read()
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn sharded_matmul_with_several_blocks_in_a_shard() {
    let (session, x) = (small().open().unwrap(), numbers(192, 192));
    let left = session.sharded(&x, Bf16, Layout::Tile, &Sharding::height(0..3)).unwrap();
    let want = x.slice(komorebi::ndarray::s![..64, ..]).dot(&x);
    assert_close(&sharded_matmul(&session, &left, 1).unwrap(), &want);
}

/// The sender then multicasts the block to itself too, and waits for a flag that it has just set.
#[test]
#[ignore = "needs the ttnn wheel"]
fn sharded_matmul_with_one_block_in_a_shard_races_its_own_multicast_and_is_otherwise_right() {
    let x = numbers(64, 192);
    let product = |session: Session| {
        sharded_matmul(
            &session,
            &session.sharded(&x, Bf16, Layout::Tile, &Sharding::width(0..3))?,
            3,
        )
    };
    let error = product(small().open().unwrap()).unwrap_err().to_string();
    assert!(error.contains("l1-race") && error.contains("this core's own write"), "{error}");
    let got = product(small().allow("l1-race").open().unwrap()).unwrap();
    assert_close(&got, &x.dot(&numbers(192, 192)));
}
