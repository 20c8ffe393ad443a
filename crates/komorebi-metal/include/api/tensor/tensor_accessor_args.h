// The two compile arguments of an interleaved tensor: its flags and its aligned page size.
#pragma once

#include <compile_time_args.h>

template <uint32_t kFirst, uint32_t kFirstCommon = 0>
struct TensorAccessorArgs {
    static constexpr uint32_t kInDram = 2;
    static constexpr uint32_t kFlags = get_compile_time_arg_val(kFirst);
    static_assert((kFlags & ~kInDram) == 0, "on tt-metal 0.59 an accessor's tensor is interleaved");

    static constexpr bool is_sharded = false;
    static constexpr bool is_dram = kFlags == kInDram;
    static constexpr uint32_t AlignedPageSize = get_compile_time_arg_val(kFirst + 1);

    static constexpr uint32_t get_aligned_page_size() { return AlignedPageSize; }
    static constexpr uint32_t num_compile_time_args() { return 2; }
    static constexpr uint32_t next_compile_time_args_offset() { return kFirst + 2; }
    static constexpr uint32_t next_common_runtime_args_offset() { return kFirstCommon; }
};
