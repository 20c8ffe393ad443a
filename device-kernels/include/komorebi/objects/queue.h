// What `CircularBuffer` and `DataflowBuffer` share. Each call is the free function of the same
// name. As in tt-metal, no object is a constant expression, and one that is `const` cannot wait,
// reserve, push or pop.
#pragma once

#include "komorebi/objects/base.h"

#ifndef COMPILE_FOR_TRISC
#include "api/dataflow/endpoints.h"
#include "api/tensor/noc_traits.h"
#endif

namespace km::objects {

class Queue {
public:
    KM_INLINE void reserve_back(uint32_t pages) { cb_reserve_back(id_, pages); }
    KM_INLINE void push_back(uint32_t pages) { cb_push_back(id_, pages); }
    KM_INLINE void wait_front(uint32_t pages) { cb_wait_front(id_, pages); }
    KM_INLINE void pop_front(uint32_t pages) { cb_pop_front(id_, pages); }

    /// In compute, these count in units of 16 bytes.
    KM_INLINE uint32_t get_read_ptr() const { return km_source() >> cb_addr_shift; }
    KM_INLINE uint32_t get_write_ptr() const { return km_target() >> cb_addr_shift; }

#ifdef COMPILE_FOR_TRISC
    KM_INLINE uint32_t get_tile_address(uint32_t tile) {
        return ckernel::get_tile_address(id_, tile);
    }
#else
    KM_INLINE bool pages_available_at_front(uint32_t pages) const {
        return cb_pages_available_at_front(id_, pages);
    }
    KM_INLINE bool pages_reservable_at_back(uint32_t pages) const {
        return cb_pages_reservable_at_back(id_, pages);
    }
#endif

    KM_INLINE uint32_t km_source() const { return target::buffer_front(id_); }
    KM_INLINE uint32_t km_target() const { return target::buffer_back(id_); }

protected:
    KM_INLINE explicit Queue(uint32_t id) : id_(id) {}

    uint32_t id_;
};

}  // namespace km::objects
