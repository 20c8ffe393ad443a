// A tensor as an endpoint of `Noc`: `{.page_id = 3, .offset_bytes = 64}`.
#pragma once

#include "api/dataflow/noc.h"
#include "komorebi/objects/several_tensors.h"

namespace km::objects {

struct InTensor {
    uint32_t page_id = 0, offset_bytes = 0;

    template <bool local, typename Accessor>
    KM_INLINE uint64_t km_address(const Accessor& tensor, uint8_t noc) const {
        static_assert(!local, "a tensor is the source of a read, or the target of a write");
        return tensor.get_noc_addr(page_id, offset_bytes, noc);
    }
};

struct InPage {
    uint32_t offset_bytes = 0;

    template <bool local>
    KM_INLINE uint64_t km_address(const tensor_accessor::Page& page, uint8_t) const {
        static_assert(!local, "a page is the source of a read, or the target of a write");
        return page.noc_addr() + offset_bytes;
    }
};

}  // namespace km::objects

template <typename Args>
struct noc_traits_t<TensorAccessor<Args>>
    : km::objects::RemoteTraits<TensorAccessor<Args>, km::objects::InTensor> {};

template <>
struct noc_traits_t<AbstractTensorAccessorWrapper>
    : km::objects::RemoteTraits<AbstractTensorAccessorWrapper, km::objects::InTensor> {};

template <>
struct noc_traits_t<tensor_accessor::Page>
    : km::objects::RemoteTraits<tensor_accessor::Page, km::objects::InPage> {};
