// Prints are off, as they are on a card with no print server: the target lacks KernelPrints.
#pragma once

namespace km::cuda {
template <class... Values>
int unprinted(const char* format, const Values&...);
}

#define DPRINT(...) ((void)sizeof(km::cuda::unprinted(__VA_ARGS__)))
#define DEVICE_PRINT DPRINT
#define DPRINT_UNPACK DPRINT
#define DPRINT_MATH DPRINT
#define DPRINT_PACK DPRINT
#define DPRINT_DATA0 DPRINT
#define DPRINT_DATA1 DPRINT
#define DEVICE_PRINT_UNPACK DPRINT_UNPACK
#define DEVICE_PRINT_MATH DPRINT_MATH
#define DEVICE_PRINT_PACK DPRINT_PACK
#define DEVICE_PRINT_DATA0 DPRINT_DATA0
#define DEVICE_PRINT_DATA1 DPRINT_DATA1
