// Accessors for a list of tensors, whose types may differ.
#pragma once

#include "api/tensor/tensor_accessor.h"
#include "komorebi/objects/base.h"

template <uint32_t Count, uint32_t First>
constexpr auto make_tensor_accessor_args_tuple() {
    if constexpr (Count == 0) {
        return std::tuple<>();
    } else {
        constexpr TensorAccessorArgs<First> first;
        return std::tuple_cat(
            std::make_tuple(first),
            make_tensor_accessor_args_tuple<Count - 1, first.next_compile_time_args_offset()>());
    }
}

KM_INLINE std::tuple<> make_tensor_accessor_tuple(const std::tuple<>&, uint32_t) { return {}; }

template <typename Args, typename... Rest>
KM_INLINE auto make_tensor_accessor_tuple(const std::tuple<Args, Rest...>&, uint32_t first) {
    return std::tuple_cat(
        std::make_tuple(TensorAccessor<Args>(Args(), get_arg_val<uint32_t>(first))),
        make_tensor_accessor_tuple(std::tuple<Rest...>(), first + 1));
}

/// Refers to an accessor of any type, which must outlive it.
class AbstractTensorAccessorWrapper {
public:
    AbstractTensorAccessorWrapper() = default;

    template <typename Accessor>
    KM_INLINE AbstractTensorAccessorWrapper(const Accessor& tensor)
        : tensor_(&tensor), find_([](const void* it, uint32_t page, uint32_t offset, uint8_t noc) {
              return static_cast<const Accessor*>(it)->get_noc_addr(page, offset, noc);
          }) {}

    KM_INLINE uint64_t get_noc_addr(uint32_t page, uint32_t offset = 0,
                                    uint8_t noc = noc_index) const {
        return find_(tensor_, page, offset, noc);
    }

private:
    const void* tensor_ = nullptr;
    uint64_t (*find_)(const void*, uint32_t, uint32_t, uint8_t) = nullptr;
};

template <typename... Accessors>
KM_INLINE auto make_abstract_tensor_accessor_wrappers(const std::tuple<Accessors...>& tensors) {
    using All = std::array<AbstractTensorAccessorWrapper, sizeof...(Accessors)>;
    return std::apply([](const auto&... each) { return All{each...}; }, tensors);
}
