// The words that a program gives a kernel at compile time.
#pragma once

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

}  // namespace km::api

#define get_compile_time_arg_val(index) km::api::compile_arg<(index)>()
