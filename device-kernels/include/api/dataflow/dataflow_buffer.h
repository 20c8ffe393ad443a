// A circular buffer under its newer name, whose pages are entries. For `Noc`, it is a source at its
// read pointer and a target at its write pointer.
#pragma once

#include "api/core_local_mem.h"
#include "api/dataflow/dfb_access.h"
#include "komorebi/objects/queue.h"

class DataflowBuffer : public km::objects::Queue {
public:
    KM_INLINE DataflowBuffer(uint16_t id) : Queue(id) {}
    KM_INLINE uint16_t get_id() const { return id_; }

    KM_INLINE uint32_t get_entry_size() const { return km::target::buffer_page_bytes(id_); }
    KM_INLINE uint32_t get_stride_size() const { return get_entry_size(); }
    KM_INLINE uint32_t get_total_num_entries() const { return km::target::buffer_pages(id_); }
    KM_INLINE uint32_t get_total_size_bytes() const {
        return get_entry_size() * get_total_num_entries();
    }

    KM_INLINE uint32_t get_tile_size() const { return ::get_tile_size(id_); }
    KM_INLINE uint32_t get_tile_hw() const { return ::get_tile_hw(id_); }
    KM_INLINE DataFormat get_dataformat() const { return ::get_dataformat(id_); }
    KM_INLINE uint32_t get_tile_r_dim() const { return unpack_tile_r_dim[id_]; }
    KM_INLINE uint32_t get_tile_c_dim() const { return unpack_tile_c_dim[id_]; }
    KM_INLINE uint32_t get_tile_num_faces() const { return ::get_tile_num_faces(id_); }

#ifdef COMPILE_FOR_TRISC
    template <typename T = uint32_t>
    KM_INLINE T read_tile_value(uint32_t tile, uint32_t index) {
        return km::target::read_l1<T>(ckernel::get_tile_address(id_, tile), index);
    }
#endif
};

#ifndef COMPILE_FOR_TRISC
template <>
struct noc_traits_t<DataflowBuffer> : km::objects::LocalTraits<DataflowBuffer> {};
#endif
