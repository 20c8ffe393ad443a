// True f32 and f64 arithmetic on the pages of circular buffers: km::Vector, km::Span and km::each.
//
// A Tensix has none of this. The program must ask for it with `vectors`, which only a target with
// that capability accepts; such a target supplies the header below. docs/vector.md is the contract.
#pragma once

#ifndef COMPILE_FOR_TRISC
#error "km::Vector is for the compute kernel; a reader or a writer only moves pages"
#elif !defined(KM_VECTORS)
#error "km::Vector needs a program with `vectors(true)`, on a target that has Capability::Vectors"
#else
#include "komorebi/target_vector.hpp"

namespace km {

/// Promises that the reserved page at the back of `cb` will be written, whole, to byte `offset` of
/// page `page` of a tensor in DRAM. A target may then store straight there, and skip the copy.
///
/// Until that write has landed, nothing else may read or write those bytes of the tensor. The page
/// holds nothing of use before it is stored to, or after it has been popped.
KM_INLINE void bound_for(uint32_t cb, uint32_t tensor, uint32_t page_bytes, uint32_t page,
                         uint32_t offset = 0) {
    target::bind(cb, 0, tensor, page_bytes, page, offset);
}

/// The same for `count` reserved pages, which go to as many pages of a km::Out or a km::InOut.
template <class Tensor, bool kWritable = Tensor::kWritable>
KM_INLINE void bound_for(uint32_t cb, const Tensor& tensor, uint32_t page, uint32_t offset = 0,
                         uint32_t count = 1) {
    static_assert(kWritable, "a page cannot be bound for a km::In; declare a km::Out");
    // A page past a view's end is another view's. The write itself is then what gets reported.
    for (uint32_t place = 0; place < count && page + place < tensor.pages; place++) {
        target::bind(cb, place, tensor.base, tensor.page_size, tensor.stored_page(page + place),
                     offset);
    }
}

}  // namespace km
#endif
