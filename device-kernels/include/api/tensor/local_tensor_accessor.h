// This core's shard of a tensor, as an array and as an endpoint of `Noc`.
#pragma once

#include "api/core_local_mem.h"

template <typename T>
class LocalTensorAccessor {
public:
    KM_INLINE explicit LocalTensorAccessor(uint32_t address) : memory_(uintptr_t{address}) {}

    /// From a name in `tensor::`.
    template <typename Named, bool kSharded = Named::is_sharded>
    KM_INLINE explicit LocalTensorAccessor(Named) : LocalTensorAccessor(Named::address()) {
        static_assert(kSharded,
                      "this tensor is in DRAM, and has no local part; use TensorAccessor");
    }

    KM_INLINE T& operator[](uint32_t index) const { return memory_[index]; }
    KM_INLINE uint32_t get_bank_base_address() const { return memory_.get_address(); }
    KM_INLINE CoreLocalMem<T> local_mem() const { return memory_; }

    KM_INLINE uint32_t km_source() const { return memory_.get_address(); }
    KM_INLINE uint32_t km_target() const { return memory_.get_address(); }

private:
    CoreLocalMem<T> memory_;
};

#ifndef COMPILE_FOR_TRISC
template <typename T>
struct noc_traits_t<LocalTensorAccessor<T>> : km::objects::UnicastTraits<LocalTensorAccessor<T>> {};
#endif
