// How a tensor is laid out, as compile arguments.
#pragma once

#include "api/compile_time_args.h"

/// The compile arguments from `First`: flags, and the distance between pages of a bank. For a
/// sharded tensor there follow its rank, its number of cores, its shape and a shard's in pages, and
/// the cores' coordinates, two in a word. They never hold the tensor's address.
template <uint32_t First, uint32_t FirstCommon = 0>
struct TensorAccessorArgs {
    static constexpr bool is_sharded = get_compile_time_arg_val(First) & 1;
    static constexpr bool is_dram = get_compile_time_arg_val(First) & 2;
    static constexpr uint32_t AlignedPageSize = get_compile_time_arg_val(First + 1);
    static constexpr uint32_t RankCT =
        is_sharded ? get_compile_time_arg_val(First + 2 * is_sharded) : 0;
    static constexpr uint32_t NumBanksCT =
        is_sharded ? get_compile_time_arg_val(First + 3 * is_sharded) : 0;
    static constexpr uint32_t TensorShapeCTAOffset = First + 4;
    static constexpr uint32_t ShardShapeCTAOffset = TensorShapeCTAOffset + RankCT;
    static constexpr uint32_t BankCoordsCTAOffset = ShardShapeCTAOffset + RankCT;

    static constexpr uint32_t get_aligned_page_size() { return AlignedPageSize; }
    static constexpr uint32_t get_rank() { return RankCT; }
    static constexpr uint32_t get_num_banks() { return NumBanksCT; }
    static constexpr uint32_t next_compile_time_args_offset() {
        return is_sharded ? BankCoordsCTAOffset + (NumBanksCT + 1) / 2 : First + 2;
    }
    static constexpr uint32_t num_compile_time_args() {
        return next_compile_time_args_offset() - First;
    }
    static constexpr uint32_t next_common_runtime_args_offset() { return FirstCommon; }
};
