// The words that a program gives a kernel at compile time.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace km::api {

// The first entry keeps the array from being empty.
constexpr uint32_t kCompileArgs[] = {0, KERNEL_COMPILE_TIME_ARGS};

template <uint32_t Index>
constexpr uint32_t compile_arg() {
    constexpr bool given = Index < sizeof(kCompileArgs) / sizeof(uint32_t) - 1;
    static_assert(given,
                  "the program gives this kernel too few compile arguments: add the tensor's "
                  "accessor, or the number, for this kernel");
    constexpr uint32_t word = kCompileArgs[given ? Index + 1 : 0];
    return word;
}

/// Acts as a `std::array` of them, whose header would slow every kernel's compile.
struct CompileArgs {
    constexpr size_t size() const { return sizeof(kCompileArgs) / sizeof(uint32_t) - 1; }
    constexpr const uint32_t* data() const { return kCompileArgs + 1; }
    constexpr const uint32_t* begin() const { return data(); }
    constexpr const uint32_t* end() const { return data() + size(); }
    constexpr const uint32_t& operator[](size_t index) const { return data()[index]; }
    constexpr const uint32_t& back() const { return kCompileArgs[size()]; }
};

}  // namespace km::api

constexpr km::api::CompileArgs kernel_compile_time_args;

template <uint32_t index>
constexpr uint32_t get_ct_arg() {
    return km::api::compile_arg<index>();
}

#define get_compile_time_arg_val(index) km::api::compile_arg<(index)>()
