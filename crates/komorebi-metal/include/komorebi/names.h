// What a kernel gets for `experimental/kernel_args.h`: tt-metal's own header, and the names that
// the program gave. tt-metal declares such names itself only for its experimental host API.
#pragma once

#include <tuple>

#include "api/scratchpad.h"
#include "api/tensor/tensor_binding_token.h"
#include "experimental/kernel_args.h"

/// Word `index` of the arguments that follow the named ones.
FORCE_INLINE uint32_t get_vararg(uint32_t index) {
#ifdef KM_FIRST_VARARG
    index += KM_FIRST_VARARG;
#endif
    return get_arg_val<uint32_t>(index);
}

/// No common argument has a name, so these are all of them.
FORCE_INLINE uint32_t get_common_vararg(uint32_t index) {
    return get_common_arg_val<uint32_t>(index);
}

#ifdef KM_DECLARATIONS
KM_DECLARATIONS
#endif
