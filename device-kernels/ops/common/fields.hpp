// Moving fields between DRAM and L1.
//
// A field's elements lie densely in blocks, each of which is padded to a multiple of 16 points, and
// a page of its tensor has a few blocks. The work is cut into items of whole blocks, which divide a
// page, and each core takes a run of them.
#pragma once

#include "common/share.hpp"

#ifdef COMPILE_FOR_TRISC
#include "komorebi/device/km_vector.hpp"
#endif

namespace ops {

/// One item of any field of a command.
struct Item {
    uint32_t page, offset, bytes;

    template <km::Use kUse>
    KM_INLINE Item(const km::TensorArg<kUse>& field, uint32_t item, uint32_t item_bytes)
        : page(item / (field.page_size / item_bytes)),
          offset(item % (field.page_size / item_bytes) * item_bytes),
          bytes(item_bytes) {}
};

#ifdef COMPILE_FOR_TRISC

/// Reserves a page of buffer `cb` that will be written to an item of `field`.
KM_INLINE bool reserve_for(const km::Compute& compute, uint32_t cb, const km::Out& field,
                           const Item& item) {
    if (!compute.reserve_back(cb, 1)) {
        return false;
    }
    km::bound_for(cb, field, item.page, item.offset);
    return true;
}

#else

/// Starts to read an item of `field` into the page that is `place` from the back of buffer `cb`.
KM_INLINE void start_read(const km::In& field, const Item& item, uint32_t cb, uint32_t place = 0) {
    noc_async_read(field.get_noc_addr(item.page, item.offset),
                   get_write_ptr(cb) + place * item.bytes, item.bytes);
}

/// Reads an item of `field` into the next page of buffer `cb`.
KM_INLINE bool fetch(const km::Reader& reader, const km::In& field, const Item& item, uint32_t cb) {
    if (!reader.reserve(cb, 1)) {
        return false;
    }
    start_read(field, item, cb);
    noc_async_read_barrier();
    cb_push_back(cb, 1);
    return true;
}

/// The same for a whole page of a tensor.
KM_INLINE bool fetch_page(const km::Reader& reader, const km::In& tensor, uint32_t page,
                          uint32_t cb) {
    return fetch(reader, tensor, Item(tensor, page, tensor.page_size), cb);
}

/// Writes the next page of buffer `cb` to an item of `field`.
KM_INLINE bool drain(const km::Writer& writer, uint32_t cb, const km::Out& field,
                     const Item& item) {
    if (!writer.wait_front(cb, 1)) {
        return false;
    }
    noc_async_write(get_read_ptr(cb), field.get_noc_addr(item.page, item.offset), item.bytes);
    noc_async_writes_flushed();
    cb_pop_front(cb, 1);
    return true;
}

/// The same for each item of this core's share.
KM_INLINE bool drain_share(const km::Writer& writer, uint32_t cb, const km::Out& field,
                           km::Partition share, uint32_t item_bytes) {
    for (uint32_t item = share.start; item < share.start + share.len; item++) {
        if (!drain(writer, cb, field, Item(field, item, item_bytes))) {
            return false;
        }
    }
    return true;
}

#endif

}  // namespace ops
