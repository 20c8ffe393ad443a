// What the program names: `args::`, `dfb::`, `scratch::`, `sem::` and `tensor::`.
//
//     const uint32_t tiles = get_arg(args::tiles);
//     const auto source = TensorAccessor(tensor::source);
//     DataflowBuffer input(dfb::input);
#pragma once

#include "api/scratchpad.h"
#include "api/tensor/local_tensor_accessor.h"
#include "api/tensor/tensor_accessor_args.h"

namespace experimental {

template <typename T>
struct CtaVal {
    T value;
};

template <typename T>
struct RtaArg {
    uint32_t index;
};

template <typename T>
KM_INLINE constexpr T get_arg(CtaVal<T> arg) {
    return arg.value;
}

template <typename T>
KM_INLINE T get_arg(RtaArg<T> arg) {
    return get_arg_val<T>(arg.index);
}

}  // namespace experimental

using experimental::get_arg;

/// Word `index` of the arguments that follow the named ones.
KM_INLINE uint32_t get_vararg(uint32_t index) {
#ifdef KM_FIRST_VARARG
    index += KM_FIRST_VARARG;
#endif
    return get_arg_val<uint32_t>(index);
}

/// No common argument has a name, so these are all of them.
KM_INLINE uint32_t get_common_vararg(uint32_t index) { return get_common_arg_val<uint32_t>(index); }

#define KM_NAME(kind, name, value) KM_NAME_##kind(name, value)
#define KM_NAME_compile(name, value)                      \
    namespace args {                                      \
    constexpr experimental::CtaVal<uint32_t> name{value}; \
    }
#define KM_NAME_word(name, index)                         \
    namespace args {                                      \
    constexpr experimental::RtaArg<uint32_t> name{index}; \
    }
#define KM_NAME_buffer(name, index)               \
    namespace dfb {                               \
    constexpr uint32_t name = index;              \
    }                                             \
    namespace scratch {                           \
    constexpr ScratchpadBindingToken name{index}; \
    }
#define KM_NAME_semaphore(name, id) \
    namespace sem {                 \
    constexpr uint32_t name = id;   \
    }
#define KM_NAME_tensor(name, packed)        \
    namespace tensor {                      \
    constexpr km::NamedTensor<packed> name; \
    }
#define KM_NAME_tensors(name, list)                            \
    namespace tensor {                                         \
    constexpr auto name = km::named_tensors<KM_UNPACK list>(); \
    }
#define KM_UNPACK(...) __VA_ARGS__

namespace km {

/// The layout of a named tensor: pages of `size` bytes in DRAM, or the compile arguments from
/// `size`.
template <uint32_t size, bool sharded>
struct NamedLayout {
    static constexpr bool is_sharded = false, is_dram = true;
    static constexpr uint32_t AlignedPageSize = size;
};

template <uint32_t size>
struct NamedLayout<size, true> : TensorAccessorArgs<size> {};

/// A tensor whose address is a common argument. `src/program/names.rs` packs its entry.
template <uint64_t packed>
struct NamedTensor : NamedLayout<uint32_t(packed / 512), bool(packed >> 48)> {
    static KM_INLINE uint32_t address() { return get_common_arg_val<uint32_t>(packed % 512); }
};

template <uint64_t... packed>
constexpr auto named_tensors() {
    return std::tuple<NamedTensor<packed>...>();
}

}  // namespace km

#ifndef COMPILE_FOR_TRISC
/// A tuple of accessors, from a name that stands for several tensors.
template <typename... Named>
KM_INLINE auto make_tensor_accessors(const std::tuple<Named...>&) {
    return std::tuple<TensorAccessor<Named>...>(TensorAccessor<Named>(Named())...);
}
#endif

#ifdef KM_NAMES
KM_NAMES
#endif
#undef KM_NAME
