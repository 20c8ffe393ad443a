// All the memory of a named buffer, as an array of T: `Scratchpad<uint32_t> table(scratch::table)`.
#pragma once

#include "api/core_local_mem.h"

/// What a name in `scratch::` is. A plain number will not do.
struct ScratchpadBindingToken {
    uint32_t km_buffer;
};

template <typename T>
class Scratchpad {
public:
    KM_INLINE explicit Scratchpad(ScratchpadBindingToken name)
        : start_(km::target::buffer_base(name.km_buffer)),
          bytes_(km::target::buffer_pages(name.km_buffer) *
                 km::target::buffer_page_bytes(name.km_buffer)) {}

    KM_INLINE T& operator[](uint32_t index) const {
        ASSERT(index < size());
        return start_[index];
    }
    KM_INLINE uint32_t size() const { return bytes_ / sizeof(T); }
    KM_INLINE uint32_t size_in_bytes() const { return bytes_; }
    KM_INLINE uint32_t get_base_address() const { return start_.get_address(); }

    KM_INLINE CoreLocalMem<T> local_mem() const { return start_; }
    KM_INLINE CoreLocalMem<T> begin() const { return start_; }
    KM_INLINE CoreLocalMem<T> end() const { return start_ + size(); }

    [[nodiscard]] KM_INLINE auto scoped_lock(uint32_t first, uint32_t count) const {
        ASSERT(uint64_t{first} + count <= size());
        return km::objects::idle_lock();
    }

    KM_INLINE uint32_t km_source() const { return get_base_address(); }
    KM_INLINE uint32_t km_target() const { return get_base_address(); }

private:
    CoreLocalMem<T> start_;
    uint32_t bytes_;
};

#ifndef COMPILE_FOR_TRISC
template <typename T>
struct noc_traits_t<Scratchpad<T>> : km::objects::UnicastTraits<Scratchpad<T>> {};
#endif
