// Common arguments, which the host puts after a kernel's own. These are macros, since the define
// that says where comes after this header.
#pragma once

namespace km::forward {

template <uint32_t first>
struct Common {
    template <typename T>
    static T value(int index) {
        return get_arg_val<T>(first + index);
    }
};

}  // namespace km::forward

#define get_common_arg_val km::forward::Common<KM_COMMON_ARGS>::value
#define get_common_arg_addr(index) get_arg_addr(KM_COMMON_ARGS + (index))
