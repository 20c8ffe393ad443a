// A GPU's primitives for every kernel. `device-kernels/README.md` gives the contract.
#pragma once

#include "komorebi/cuda/buffers.h"

namespace km::target {

KM_INLINE void assertion_failed(uint32_t line) { cuda::fault(cuda::kAssertion, line); }
KM_INLINE uint8_t core_column() { return cuda::core_number() % cuda::settings().columns; }
KM_INLINE uint8_t core_row() { return cuda::core_number() / cuda::settings().columns; }
KM_INLINE uint32_t noc_coordinate(uint32_t axis) {
    const bool dispatcher = core_row() >= cuda::settings().rows;
    return dispatcher ? cuda::kDispatcherNoc : axis == 0 ? core_column() : core_row();
}

KM_INLINE uint32_t argument_address(int index) {
    return offsetof(cuda::Core, arguments) + (cuda::kRole * cuda::kArguments + index) * 4;
}
KM_INLINE uint32_t argument(int index) {
    const uint32_t count = cuda::settings().argument_counts[cuda::kRole];
    if (static_cast<uint32_t>(index) >= count) {
        cuda::fault(cuda::kNoArgument, index, count);
    }
    return *cuda::at<uint32_t>(argument_address(index));
}
KM_INLINE uint32_t common_argument(int index) {
    if (index < 0 || index >= int(api::kCommonWords)) {
        cuda::fault(cuda::kNoArgument, index, api::kCommonWords);
    }
    return argument(api::kFirstCommon + index);
}

KM_INLINE void fence() { cuda::fence_core(); }
KM_INLINE void publish(volatile uint32_t* word, uint32_t value) { fence(), *word = value; }
template <typename T>
KM_INLINE T read_l1(uint32_t address, uint32_t index) {
    return cuda::at<volatile T>(address)[index];
}

using cuda::pages_filled, cuda::pages_free;
KM_INLINE bool polled(bool ready) { return fence(), ready; }

KM_INLINE void wait_front(uint32_t cb, uint32_t pages) {
    cuda::wait_until([&]() KM_LAMBDA { return pages_filled(cb, pages); });
    cuda::converge();
}
KM_INLINE void pop_front(uint32_t cb, uint32_t pages) {
    cuda::advance(cb, cuda::buffer(cb).front, cuda::buffer(cb).popped, pages);
}
KM_INLINE void reserve_back(uint32_t cb, uint32_t pages) {
    cuda::wait_until([&]() KM_LAMBDA { return pages_free(cb, pages); });
    cuda::converge();
}
KM_INLINE void push_back(uint32_t cb, uint32_t pages) {
    if constexpr (cuda::kRole == cuda::kCompute) {
        cuda::converge();
        cuda::set_warp_value(cuda::buffer(cb).packed, 0);
    }
    cuda::advance(cb, cuda::buffer(cb).back, cuda::buffer(cb).pushed, pages);
}

KM_INLINE uint32_t buffer_front(uint32_t cb) { return cuda::front_address(cb); }
KM_INLINE uint32_t buffer_back(uint32_t cb) { return cuda::back_address(cb); }
KM_INLINE uint32_t buffer_base(uint32_t cb) { return cuda::buffer_layout(cb).base; }
KM_INLINE uint32_t buffer_page_bytes(uint32_t cb) { return cuda::buffer_layout(cb).page_bytes; }
KM_INLINE uint32_t buffer_pages(uint32_t cb) { return cuda::buffer_layout(cb).pages; }
KM_INLINE uint32_t front_page_address(uint32_t cb, uint32_t page) {
    return cuda::page_address(cb, buffer_front(cb), page, 1);
}
KM_INLINE constexpr uint32_t tile_shape(uint32_t cb) { return cuda::shape(cb); }

}  // namespace km::target
