//! The target's headers on disk.

use std::path::PathBuf;

use komorebi_device::{Cache, DeviceError};

static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// Each of our headers, with the names by which kernels include it.
const ALIASES: [(&str, &str); 9] = [
    ("libc/stdint.h", "stdint.h stddef.h string.h cstdint cstddef cstring"),
    (
        "komorebi/cuda/kernel.h",
        "api/compile_time_args.h api/debug/assert.h api/debug/dprint.h api/debug/waypoint.h
         tt-metalium/constants.hpp",
    ),
    ("komorebi/cuda/dataflow.h", "api/dataflow/dataflow_api.h"),
    ("komorebi/cuda/tensors.h", "api/tensor/tensor_accessor.h api/tensor/tensor_accessor_args.h"),
    (
        "komorebi/cuda/tiles.h",
        "api/compute/cb_api.h api/compute/common.h api/compute/compute_kernel_hw_startup.h
         api/compute/pack.h api/compute/reconfig_data_format.h api/compute/reg_api.h
         api/compute/tile_move_copy.h api/compute/transpose.h
         api/compute/eltwise_unary/eltwise_unary.h",
    ),
    ("komorebi/cuda/matmul.h", "api/compute/matmul.h"),
    ("komorebi/cuda/elementwise.h", "api/compute/bcast.h api/compute/eltwise_binary.h"),
    ("komorebi/cuda/reduce.h", "api/compute/reduce.h"),
    (
        "komorebi/cuda/functions.h",
        "api/compute/binary_max_min.h api/compute/compute_kernel_api.h
         api/compute/eltwise_binary_sfpu.h api/compute/eltwise_unary/binop_with_scalar.h
         api/compute/eltwise_unary/exp.h api/compute/eltwise_unary/fill.h
         api/compute/eltwise_unary/gelu.h api/compute/eltwise_unary/negative.h
         api/compute/eltwise_unary/recip.h api/compute/eltwise_unary/relu.h
         api/compute/eltwise_unary/rsqrt.h api/compute/eltwise_unary/sqrt.h",
    ),
];

/// Writes the headers out, and returns their folder.
pub fn unpack(cache: &mut Cache) -> Result<PathBuf, DeviceError> {
    let own = FILES.iter().map(|&(name, text)| (name, text.to_owned()));
    let aliases = ALIASES.iter().flat_map(|(header, names)| {
        names.split_whitespace().map(move |name| (name, format!("#include \"{header}\"\n")))
    });
    cache.unpack_and_pin("komorebi-cuda/include", &own.chain(aliases).collect::<Vec<_>>())
}
