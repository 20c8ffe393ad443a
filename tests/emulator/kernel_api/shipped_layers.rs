//! ttnn's kernels for softmax, layer norm and flash attention, unchanged. They run as those of
//! `shipped.rs` do.

use komorebi::{
    Buffer,
    Format::Bf16,
    IntoArgs,
    Kernel::{self, Compute, Reader, Writer},
    ProgramBuilder, Session, Tensor,
    ndarray::{Array2, Axis, concatenate, s},
};
use test_support::PATIENCE;

use super::{
    shipped::{Parts, numbers, program, tiles},
    small,
};

/// A reader, a compute kernel and a writer in the usual folders of an operation.
fn kernels(folder: &str, [reader, compute, writer]: [&str; 3]) -> ProgramBuilder {
    let files = [("dataflow", reader), ("compute", compute), ("dataflow", writer)];
    let paths = files.map(|(kind, name)| format!("operations/{folder}/{kind}/{name}"));
    program(paths.each_ref().map(String::as_str))
}

/// Gives all three kernels these buffers, each with its number of tiles, and these arguments.
fn naming(
    program: ProgramBuilder,
    buffers: &[(&str, usize)],
    args: &[(&str, u32)],
) -> ProgramBuilder {
    let program = Kernel::ALL.into_iter().fold(program, |all, kernel| all.with(kernel, args));
    (0..)
        .zip(buffers)
        .fold(program, |all, (index, &(name, pages))| all.named_buffer(name, tiles(index, pages)))
}

/// Runs a program. Its result may differ by `share` of each value, and by `slack`.
#[track_caller]
fn check(
    session: &Session,
    program: ProgramBuilder,
    (result, want): (&Tensor, Array2<f32>),
    share: f32,
    slack: f32,
) {
    let launched = session.launch(&program.build().unwrap(), PATIENCE);
    launched.unwrap_or_else(|error| panic!("{error}"));
    let got: Array2<f32> = result.read().unwrap();
    assert_eq!(got.shape(), want.shape());
    for ((at, got), want) in got.indexed_iter().zip(&want) {
        assert!((got - want).abs() <= share * want.abs() + slack, "{at:?} is {got}, not {want}");
    }
}

fn softmax(x: Array2<f32>) -> Array2<f32> {
    let most = x.fold_axis(Axis(1), f32::MIN, |a, b| a.max(*b)).insert_axis(Axis(1));
    let powers = (x - most).mapv(f32::exp);
    &powers / powers.sum_axis(Axis(1)).insert_axis(Axis(1))
}

/// The stable form, with a scale and a row that is added, on two rows of four tiles.
#[test]
#[ignore = "needs the ttnn wheel"]
fn scaled_and_masked_softmax() {
    let (session, x) = (small().open().unwrap(), numbers(64, 128));
    let row = numbers(1, 128).mapv(|value| if value > 1.5 { -1024.0 } else { value });
    let [source, mask] = [&x, &row].map(|values| session.tensor(values, Bf16).unwrap());
    let result = session.zeros([64, 128], Bf16).unwrap();
    let files =
        ["reader_unary_interleaved_sm", "softmax", "writer_unary_interleaved_start_id_blocked_sm"];
    #[rustfmt::skip]
    let program = naming(
        kernels("normalization/softmax/device/kernels/attention", files),
        &[
            ("in0", 4), ("out0", 4), ("max_scaler", 1), ("sum_scaler", 1), ("exps", 4), ("x", 4),
            ("recip_sum_exps", 1), ("max", 1), ("fused_scale", 1), ("fused_attn", 4),
            ("scale_mask", 6), ("mask_padded", 1),
        ],
        &[
            ("num_rows", 2), ("Ht", 2), ("Wt", 4), ("blk", 2), ("in0_t", 4), ("start_ht", 0),
            ("tile_offset", 0), ("start_mask_id", 0), ("pre_scale", 0x4000_4000), ("num_tiles", 8),
            ("num_datum_padded", 0), ("tile_hw", 1024), ("mask_padded_data", 0),
        ],
    );
    let program = program
        .define("FUSED_SCALE_MASK", 1)
        .define("NUMERIC_STABLE", 1)
        .define("EXP_APPROX", 0)
        .named_tensor(Reader, "src", &source)
        .named_tensor(Reader, "mask", &mask)
        .named_tensor(Writer, "dst", &result);
    check(&session, program, (&result, softmax(x * 2.0 + row)), 0.03, 0.0);
}

/// With a residual, weights and biases, on rows that end inside their fourth tile.
#[test]
#[ignore = "needs the ttnn wheel"]
fn layer_norm() {
    let (session, both, rows) = (small().open().unwrap(), numbers(128, 120), numbers(2, 120));
    let parts = [
        both.slice(s![..64, ..]),
        both.slice(s![64.., ..]),
        rows.slice(s![..1, ..]),
        rows.slice(s![1.., ..]),
    ];
    let tensors = parts.map(|values| session.tensor(&values.to_owned(), Bf16).unwrap());
    let result = session.zeros([64, 120], Bf16).unwrap();
    let files =
        ["reader_unary_interleaved_ln", "layernorm", "writer_unary_interleaved_start_id_blocked"];
    #[rustfmt::skip]
    let program = naming(
        kernels("normalization/layernorm/device/kernels", files),
        &[
            ("in", 4), ("inb", 4), ("out", 4), ("scaler", 2), ("eps", 1), ("gamma", 4), ("beta", 4),
            ("x", 4), ("xmm", 4), ("xmm2", 4), ("ex", 2), ("ex2", 2), ("ex2pe", 2), ("fusion", 4),
        ],
        &[
            ("NCHt", 2), ("Wt", 4), ("W", 120), ("block_size", 2), ("tile_width", 32),
            ("do_gamma", 1), ("do_beta", 1), ("fp32_dest_acc_en", 0), ("float32_reduction", 0),
            ("reader_start", 0), ("writer_start", 0), ("num_tile_rows", 2), ("eps", 0x3F00_3F00),
        ],
    );
    let program = ["FUSE_PRE_ADD", "FUSE_GAMMA", "FUSE_BETA"]
        .into_iter()
        .fold(program.named_tensor(Writer, "dst", &result), |all, name| all.define(name, 1));
    let inputs = ["src", "src_b", "gamma", "beta"].into_iter().zip(&tensors);
    let program =
        inputs.fold(program, |all, (name, tensor)| all.named_tensor(Reader, name, tensor));

    let mean = |x: &Array2<f32>| x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let sum = &parts[0] + &parts[1];
    let centred = &sum - mean(&sum);
    let deviation = (mean(&centred.pow2()) + 0.5).sqrt();
    check(&session, program, (&result, centred / deviation * parts[2] + parts[3]), 0.02, 0.04);
}

/// Causal attention for two heads that share their keys and values, each on its own core. A head has
/// 256 tokens of 64 values, in chunks of four tiles. ttnn takes the streaming form unless it has
/// 32-bit registers.
fn attention(streaming: bool) {
    let (session, all) = (small().open().unwrap(), numbers(1024, 64));
    let [q, k, v] = [0..512, 512..768, 768..1024].map(|rows| all.slice(s![rows, ..]).to_owned());
    let tensors = [&q, &k, &v].map(|values| session.tensor(values, Bf16).unwrap());
    let result = session.zeros([512, 64], Bf16).unwrap();
    let (streams, scale) = (u32::from(streaming), 0.25_f32);
    let files = ["reader_interleaved", "sdpa", "writer_interleaved"];
    // Q, K, V and the mask; a scaler, a column of ones and scratch; the result and the scores; two
    // each of partial results, maxima and sums; corrections; and one for all that is not used.
    let pages = [16, 16, 16, 2, 1, 1, 1, 8, 16, 8, 8, 4, 4, 4, 4, 4, 1];
    let buffers = (0..).zip(pages).map(|(index, pages)| Buffer::tiles(index, pages, Bf16));
    let program =
        buffers.fold(kernels("transformer/sdpa/device/kernels", files), ProgramBuilder::buffer);
    let [queries, keys, values] = tensors.clone();
    let output = result.clone();
    let program = program
        .cores(0..2)
        .fp32_accumulate(!streaming)
        .define("EXP_APPROX_MODE", 1)
        .define("SUB_EXP_GRANULARITY", 4)
        .define("STATS_GRANULARITY", 4)
        .define("DHT_GRANULARITY", 2)
        .define("REDUCE_GRANULARITY", 2)
        // The shapes and chunks; causal, and no other feature; the tensors; the buffers.
        .compile_args(Reader, [1, 2, 1, 1, 8, 8, 8, 2, 2, 4, 2, 4, 2, 2])
        .compile_args(
            Reader,
            [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0, streams, 0, 0, 0, 0, 0, 0, 0, 0, 2, 0],
        )
        .compile_args(Reader, [2, 2048].repeat(10))
        .compile_args(Reader, [0, 1, 2, 3, 16, 16, 16, 16, 16, 16, 16, 16])
        .core_args(Reader, move |core| {
            (&queries, &keys, &values, 0, 0, 0, 0, 1, 0, 0, 2 * core, 2).into_args()
        })
        // The shapes and chunks; the two products' blocks; the features; the buffers.
        .compile_args(Compute, [8, 2, 2, 4, 2, 4, 2])
        .compile_args(Compute, [2, 2, 2, 2, 2, 4, 2, 2, 2, 1])
        .compile_args(Compute, [1, 0, 0, 0, scale.to_bits(), 0, 0, streams, 8, 0, 0, 0])
        .compile_args(Compute, [0, 1, 2, 3, 16, 4, 5, 16, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16])
        .core_args(Compute, |core| (1, 0, 0, 0, 2 * core, 2).into_args())
        // As for the reader.
        .compile_args(Writer, [1, 2, 8, 256, 2, 4, 2, 4, 2, 0x3F80_3F80, 2])
        .compile_args(Writer, [1, 0, 0, 0, 0, 1, streams, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0])
        .compile_args(Writer, [2, 2048].repeat(3))
        .compile_args(Writer, [3, 4, 5, 16, 7, 16, 16, 16])
        .core_args(Writer, move |core| (&output, 1, 0, 0, 0, 0, 0, 2 * core, 2, 0, 0).into_args());

    let heads = [0..256, 256..512].map(|rows| {
        let mut scores = q.slice(s![rows, ..]).dot(&k.t()) * scale;
        let future = scores.indexed_iter_mut().filter(|((row, column), _)| column > row);
        future.for_each(|(_, score)| *score = f32::NEG_INFINITY);
        softmax(scores).dot(&v)
    });
    let want = concatenate![Axis(0), heads[0], heads[1]];
    check(&session, program, (&result, want), 0.02, 0.06);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn flash_attention() {
    attention(false);
}

#[test]
#[ignore = "needs the ttnn wheel"]
fn streaming_flash_attention() {
    attention(true);
}
