// 0.81's prints, switched off, as they are there without a print server. 0.59's server knows no
// format strings, so this target lacks the capability KernelPrints.
#pragma once

#include <debug/dprint.h>

#undef DPRINT
#undef DPRINT_UNPACK
#undef DPRINT_MATH
#undef DPRINT_PACK
#undef DPRINT_DATA0
#undef DPRINT_DATA1

using bf16_t = BF16;

namespace km::forward {
template <class... Values>
int print(const char* format, const Values&...);
}

#define DEVICE_PRINT(...) ((void)sizeof(km::forward::print(__VA_ARGS__)))
#define DPRINT(...) DEVICE_PRINT(__VA_ARGS__)
#define DPRINT_UNPACK(...) DEVICE_PRINT(__VA_ARGS__)
#define DPRINT_MATH(...) DEVICE_PRINT(__VA_ARGS__)
#define DPRINT_PACK(...) DEVICE_PRINT(__VA_ARGS__)
#define DPRINT_DATA0(...) DEVICE_PRINT(__VA_ARGS__)
#define DPRINT_DATA1(...) DEVICE_PRINT(__VA_ARGS__)
