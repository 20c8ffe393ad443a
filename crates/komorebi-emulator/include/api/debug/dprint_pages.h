// Printing whole pages and tiles.
#pragma once

#include "api/debug/dprint.h"

namespace km::emulator {

/// A line for each page, which starts with its number.
template <typename Element, typename Shown = Element>
KM_RUNTIME void print_pages(uint32_t address, uint32_t elements, uint32_t pages, uint32_t first) {
    for (uint32_t page = first; page < first + pages; page++) {
        const auto* values =
            reinterpret_cast<const Element*>(km::emulator::context().l1 + address) +
            page * elements;
        KM_CALL(access, bits(values), elements * sizeof(Element), 0);
        DPRINT("{}:", page);
        for (uint32_t index = 0; index < elements; index++) {
            DPRINT(" {}", Shown(values[index]));
        }
        DPRINT("\n");
    }
}

}  // namespace km::emulator

namespace tt::data_movement::common {

KM_INLINE void print_bf16_pages(uint32_t address, uint32_t elements, uint32_t pages,
                                uint32_t first = 0) {
    km::emulator::print_pages<uint16_t, bf16_t>(address, elements, pages, first);
}

KM_INLINE void print_f32_pages(uint32_t address, uint32_t elements, uint32_t pages,
                               uint32_t first = 0) {
    km::emulator::print_pages<float>(address, elements, pages, first);
}

KM_INLINE void print_u16_pages(uint32_t address, uint32_t elements, uint32_t pages,
                               uint32_t first = 0) {
    km::emulator::print_pages<uint16_t>(address, elements, pages, first);
}

KM_INLINE void print_u32_pages(uint32_t address, uint32_t elements, uint32_t pages,
                               uint32_t first = 0) {
    km::emulator::print_pages<uint32_t>(address, elements, pages, first);
}

}  // namespace tt::data_movement::common

#ifdef COMPILE_FOR_TRISC
namespace tt::compute::common {

KM_INLINE void print_full_tile(uint32_t cb, uint32_t tile = 0, bool untilize = false) {
    DPRINT("{}", TileSlice(cb, tile, {0, 32, 1, 0, 32, 1}, true, untilize));
}

}  // namespace tt::compute::common
#endif
