// The address generators that came before `TensorAccessor`. Each finds the pages of a tensor that
// is interleaved over the DRAM banks, and is built from its fields: `{address, page_size}`.
#pragma once

#include "komorebi/primitives/noc.h"

namespace km::api {

/// `stride` is the distance between two pages of a bank.
template <bool dram>
KM_INLINE uint64_t interleaved_page(uint32_t base, uint32_t stride, uint32_t page,
                                    uint32_t offset) {
    static_assert(dram, "Komorebi has no tensors that are interleaved over L1");
    target::accessed_page(base, stride, page, offset);
    // An address that does not fit stays wrong, and does not wrap into another tensor.
    const uint64_t address = uint64_t{page / NUM_DRAM_BANKS} * stride + base + offset;
    return target::dram_address(page % NUM_DRAM_BANKS, address | -uint32_t{address >> 32 != 0});
}

KM_INLINE constexpr uint32_t dram_aligned(uint32_t bytes) {
    return (bytes + DRAM_ALIGNMENT - 1) / DRAM_ALIGNMENT * DRAM_ALIGNMENT;
}

KM_INLINE constexpr uint32_t tile_bytes(DataFormat format, uint32_t elements) {
    const uint32_t exponents = elements < 256 ? 16 : elements / 16;
    switch (format) {
        case DataFormat::Float32:
        case DataFormat::Int32:
        case DataFormat::UInt32:
            return 4 * elements;
        case DataFormat::Float16:
        case DataFormat::Float16_b:
        case DataFormat::UInt16:
            return 2 * elements;
        case DataFormat::UInt8:
            return elements;
        case DataFormat::Bfp4:
        case DataFormat::Bfp4_b:
            return elements / 2 + exponents;
        case DataFormat::Bfp2:
        case DataFormat::Bfp2_b:
            return elements / 4 + exponents;
        default:
            return elements + exponents;
    }
}

/// The bytes that a read or a write of a page moves, for a generator or an accessor.
template <typename Tensor>
KM_INLINE constexpr uint32_t page_bytes(const Tensor& tensor) {
    if constexpr (requires { tensor.page_size; }) {
        return tensor.page_size;
    } else if constexpr (requires { tensor.log_base_2_of_page_size; }) {
        return 1u << tensor.log_base_2_of_page_size;
    } else {
        return tensor.get_aligned_page_size();
    }
}

}  // namespace km::api

template <bool dram>
struct InterleavedAddrGen {
    static constexpr bool is_dram = dram;
    uint32_t bank_base_address;
    const uint32_t page_size;
    const uint32_t aligned_page_size = km::api::dram_aligned(page_size);

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        return km::api::interleaved_page<dram>(bank_base_address, aligned_page_size, page, offset);
    }
};

/// The format gives the distance between pages, and `page_size` only the bytes of a transfer.
template <bool dram, uint32_t tile_elements = 1024>
struct InterleavedAddrGenFast {
    static constexpr bool is_dram = dram;
    uint32_t bank_base_address;
    uint32_t page_size;
    DataFormat data_format;

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        const uint32_t stride = km::api::tile_bytes(data_format, tile_elements);
        return km::api::interleaved_page<dram>(bank_base_address, stride, page, offset);
    }
};

template <bool dram>
struct InterleavedPow2AddrGen {
    static constexpr bool is_dram = dram;
    const uint32_t bank_base_address;
    const uint32_t log_base_2_of_page_size;

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        const uint32_t stride = km::api::dram_aligned(1u << log_base_2_of_page_size);
        return km::api::interleaved_page<dram>(bank_base_address, stride, page, offset);
    }
};

template <bool dram>
struct InterleavedPow2AddrGenFast {
    static constexpr bool is_dram = dram;
    uint32_t bank_base_address;
    const uint32_t log_base_2_of_page_size;

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0, uint8_t = noc_index) const {
        const uint32_t stride = km::api::dram_aligned(1u << log_base_2_of_page_size);
        return km::api::interleaved_page<dram>(bank_base_address, stride, page, offset);
    }
};
