// A circular buffer as an object. For `Noc`, it is a source at its read pointer and a target at its
// write pointer, unless `use` picks one.
#pragma once

#include "api/lock.h"
#include "komorebi/objects/queue.h"

class CircularBuffer : public km::objects::Queue {
public:
    enum class AddrSelector { WRITE_PTR, READ_PTR };

    KM_INLINE explicit CircularBuffer(uint32_t id) : Queue(id) {}
    KM_INLINE uint32_t get_cb_id() const { return id_; }
    [[nodiscard]] KM_INLINE auto scoped_lock() { return km::objects::idle_lock(); }

#ifdef COMPILE_FOR_TRISC
    KM_INLINE uint32_t read_tile_value(uint32_t tile, uint32_t index) {
        return ckernel::read_tile_value(id_, tile, index);
    }
#else
    KM_INLINE uint32_t get_tile_size() const { return ::get_tile_size(id_); }
    KM_INLINE uint32_t get_tile_hw() const { return ::get_tile_hw(id_); }
    KM_INLINE DataFormat get_dataformat() const { return ::get_dataformat(id_); }
#endif
};

#ifndef COMPILE_FOR_TRISC
template <CircularBuffer::AddrSelector which>
struct CircularBufferView {
    CircularBuffer cb;

    KM_INLINE uint32_t km_source() const {
        return which == CircularBuffer::AddrSelector::READ_PTR ? cb.km_source() : cb.km_target();
    }
    KM_INLINE uint32_t km_target() const { return km_source(); }
};

template <CircularBuffer::AddrSelector which>
KM_INLINE constexpr CircularBufferView<which> use(const CircularBuffer& cb) {
    return {cb};
}

template <>
struct noc_traits_t<CircularBuffer> : km::objects::LocalTraits<CircularBuffer> {};

template <CircularBuffer::AddrSelector which>
struct noc_traits_t<CircularBufferView<which>>
    : km::objects::LocalTraits<CircularBufferView<which>> {};
#endif
