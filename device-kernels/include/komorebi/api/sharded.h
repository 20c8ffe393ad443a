// Finding the pages of a tensor that is sharded over the L1 of some cores.
#pragma once

#include "api/debug/assert.h"
#include "api/tensor/page.h"
#include "api/tensor/tensor_accessor_args.h"

namespace tensor_accessor {

/// A number for each of a tensor's two axes.
struct Pair {
    uint32_t of[2];

    KM_INLINE constexpr uint32_t operator[](uint32_t axis) const { return of[axis]; }
};

/// The sizes of a sharded tensor, in pages.
template <typename Args>
struct Distribution {
    static_assert(!Args::is_dram && Args::RankCT == 2,
                  "these compile arguments are not the accessor of a tensor: check the number in "
                  "TensorAccessorArgs<N> against the order of the program's arguments");

    static constexpr bool is_interleaved = false, is_dram = false;

    KM_INLINE static constexpr uint32_t rank() { return 2; }
    KM_INLINE static constexpr uint32_t num_banks() { return Args::NumBanksCT; }
    KM_INLINE static constexpr uint32_t num_shards() { return Args::NumBanksCT; }
    KM_INLINE static constexpr Pair tensor_shape() { return pair<Args::TensorShapeCTAOffset>(); }
    KM_INLINE static constexpr Pair shard_shape() { return pair<Args::ShardShapeCTAOffset>(); }
    KM_INLINE static constexpr Pair shard_grid() {
        return {{tensor_shape()[0] / shard_shape()[0], tensor_shape()[1] / shard_shape()[1]}};
    }
    KM_INLINE static constexpr uint32_t tensor_volume() {
        return tensor_shape()[0] * tensor_shape()[1];
    }
    KM_INLINE static constexpr uint32_t shard_volume() {
        return shard_shape()[0] * shard_shape()[1];
    }

private:
    template <uint32_t First>
    KM_INLINE static constexpr Pair pair() {
        return {{get_compile_time_arg_val(First), get_compile_time_arg_val(First + 1)}};
    }
};

/// What TensorAccessor is for a sharded tensor.
template <typename Args>
class Sharded {
public:
    using DSpec = Distribution<Args>;
    static constexpr bool is_dram = false;

    KM_INLINE constexpr Sharded(uint32_t address, uint32_t page_bytes)
        : bank_base_address(address), page_size(page_bytes) {}

    KM_INLINE static constexpr DSpec dspec() { return {}; }
    KM_INLINE constexpr uint32_t get_aligned_page_size() const { return page_size; }
    KM_INLINE constexpr uint32_t get_bank_base_address() const { return bank_base_address; }

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        const uint32_t row = page / kWidth % DSpec::tensor_shape()[0], column = page % kWidth;
        const uint32_t within = row % kRows * kColumns + column % kColumns;
        const uint32_t shard = row / kRows * kAcross + column / kColumns;
        return km::target::bounded(get_shard_noc_addr(shard, within * page_size + offset), page,
                                   DSpec::tensor_volume());
    }

    KM_INLINE uint64_t get_shard_noc_addr(uint32_t shard, uint32_t offset = 0,
                                          uint8_t = noc_index) const {
        ASSERT(shard < DSpec::num_shards());
        const uint32_t core = word(Args::BankCoordsCTAOffset + shard / 2) >> shard % 2 * 16;
        return km::api::noc_address(core >> 8, core, bank_base_address + offset);
    }

    KM_INLINE bool is_local_bank(uint32_t x, uint32_t y, uint8_t noc = noc_index) const {
        return x == my_x[noc] && y == my_y[noc];
    }
    KM_INLINE bool is_local_addr(uint64_t address, uint8_t noc = noc_index) const {
        return is_local_bank(address >> 36 & 63, address >> 42 & 63, noc);
    }
    KM_INLINE bool is_local_page(uint32_t page, uint8_t noc = noc_index) const {
        return is_local_addr(get_noc_addr(page), noc);
    }
    KM_INLINE bool is_local_shard(uint32_t shard, uint8_t noc = noc_index) const {
        return is_local_addr(get_shard_noc_addr(shard), noc);
    }

    KM_INLINE auto pages(uint32_t first = 0, uint32_t end = 0, uint8_t noc = noc_index) const {
        return km::api::pages_of(*this, first, end == 0 ? DSpec::tensor_volume() : end, noc);
    }

    KM_INLINE auto shard_pages(uint32_t shard, uint32_t first = 0, uint32_t end = 0,
                               uint8_t = noc_index) const {
        const auto find = [*this, shard](uint32_t within) KM_LAMBDA {
            const uint32_t row = shard / kAcross * kRows + within / kColumns;
            const uint32_t column = shard % kAcross * kColumns + within % kColumns;
            return Page(get_shard_noc_addr(shard, within * page_size), row * kWidth + column);
        };
        return PageRange<decltype(find)>(find, first, end == 0 ? DSpec::shard_volume() : end);
    }

    const uint32_t bank_base_address;
    const uint32_t page_size;

private:
    static constexpr uint32_t kWidth = DSpec::tensor_shape()[1], kAcross = DSpec::shard_grid()[1];
    static constexpr uint32_t kRows = DSpec::shard_shape()[0], kColumns = DSpec::shard_shape()[1];

    /// A compile argument whose number is known only at run time.
    KM_INLINE static uint32_t word(uint32_t index) {
        static constexpr uint32_t kWords[] = {0, KERNEL_COMPILE_TIME_ARGS};
        return kWords[index + 1];
    }
};

}  // namespace tensor_accessor
