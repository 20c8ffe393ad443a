// How a tensor is laid out, as compile arguments.
#pragma once

#include "api/compile_time_args.h"

/// The two compile arguments from `First`: flags, and the distance between pages of a bank.
/// They hold neither the tensor's address nor its length.
template <uint32_t First, uint32_t FirstCommon = 0>
struct TensorAccessorArgs {
    static constexpr bool is_sharded = get_compile_time_arg_val(First) & 1;
    static constexpr bool is_dram = get_compile_time_arg_val(First) & 2;
    static constexpr uint32_t AlignedPageSize = get_compile_time_arg_val(First + 1);

    static constexpr uint32_t get_aligned_page_size() { return AlignedPageSize; }
    static constexpr uint32_t num_compile_time_args() { return 2; }
    static constexpr uint32_t next_compile_time_args_offset() { return First + 2; }
    static constexpr uint32_t next_common_runtime_args_offset() { return FirstCommon; }
};
