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

/// bound_for() with a typed argument, which is a km::Out or a km::InOut.
template <class Tensor, bool kWritable = Tensor::kWritable>
KM_INLINE void bound_for(uint32_t cb, const Tensor& tensor, uint32_t page, uint32_t offset = 0) {
    static_assert(kWritable, "a page cannot be bound for a km::In; declare a km::Out");
    // A page past a view's end is another view's. The write itself is then what gets reported.
    if (page < tensor.pages) {
        bound_for(cb, tensor.base, tensor.page_size, tensor.stored_page(page), offset);
    }
}

}  // namespace km
#endif
