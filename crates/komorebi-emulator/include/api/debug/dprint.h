// Printing from a kernel. Whole lines go to the host, which adds the core and the kernel.
//
//     DPRINT("tile {} of {:#x} is {:.3f}\n", index, address, value);
//     DPRINT << "tile " << index << ENDL();    // the form before tt-metal 0.81
//
// A field is `{[position][:[[fill]align][+][#][0][width][.precision][type]]}`, with the types
// b, c, d, o, x, X, e, f and g. `{{` and `}}` are braces.
#pragma once

#include "api/debug/dprint_tile.h"
#include "komorebi/emulator/print.h"

struct BF16 {
    uint16_t bits;
    KM_INLINE BF16(uint16_t value) : bits(value) {}
    KM_INLINE operator km::emulator::Printed() const {
        return __builtin_bit_cast(float, uint32_t{bits} << 16);
    }
};
using bf16_t = BF16;
using F32 = float;
using U32 = uint32_t;

struct ENDL {};
struct HEX {};
struct OCT {};
struct DEC {};
struct FIXED {};
struct DEFAULTFLOAT {};
struct SETW {
    int width;
    KM_INLINE SETW(int value) : width(value) {}
};
struct SETPRECISION {
    int digits;
    KM_INLINE SETPRECISION(int value) : digits(value) {}
};

namespace km::emulator {

class Printer {
public:
    template <typename... Values>
    KM_RUNTIME void operator()(const char* format, Values... values) {
        const Printed all[] = {Printed(values)..., Printed(0)};
        print_format(format, all, sizeof...(values));
    }

    /// For `DPRINT_MATH(DPRINT << value)` and its kin.
    KM_INLINE void operator()(const Printer&) {}

    template <typename Value>
    KM_RUNTIME Printer& operator<<(Value value) {
        print_value(Printed(value), style_);
        style_.width = 0;
        return *this;
    }

    KM_INLINE Printer& operator<<(ENDL) { return *this << "\n"; }
    KM_INLINE Printer& operator<<(HEX) { return style_.integer = 'x', *this; }
    KM_INLINE Printer& operator<<(OCT) { return style_.integer = 'o', *this; }
    KM_INLINE Printer& operator<<(DEC) { return style_.integer = 'd', *this; }
    KM_INLINE Printer& operator<<(FIXED) { return style_.real = 'f', *this; }
    KM_INLINE Printer& operator<<(DEFAULTFLOAT) { return style_.real = 'g', *this; }
    KM_INLINE Printer& operator<<(SETW set) { return style_.width = set.width, *this; }
    KM_INLINE Printer& operator<<(SETPRECISION set) { return style_.precision = set.digits, *this; }

private:
    Style style_;
};

}  // namespace km::emulator

inline km::emulator::Printer DPRINT;

#define DEVICE_PRINT(...) DPRINT(__VA_ARGS__)

// Each of these prints in one kind of kernel only.
#ifdef COMPILE_FOR_TRISC
#define DPRINT_UNPACK(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_UNPACK(...) ((void)0)
#endif
#define DPRINT_MATH(...) DPRINT_UNPACK(__VA_ARGS__)
#define DPRINT_PACK(...) DPRINT_UNPACK(__VA_ARGS__)

#ifdef COMPILE_FOR_BRISC
#define DPRINT_DATA0(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_DATA0(...) ((void)0)
#endif

#ifdef COMPILE_FOR_NCRISC
#define DPRINT_DATA1(...) DPRINT(__VA_ARGS__)
#else
#define DPRINT_DATA1(...) ((void)0)
#endif

#define DEVICE_PRINT_UNPACK DPRINT_UNPACK
#define DEVICE_PRINT_MATH DPRINT_MATH
#define DEVICE_PRINT_PACK DPRINT_PACK
#define DEVICE_PRINT_DATA0 DPRINT_DATA0
#define DEVICE_PRINT_DATA1 DPRINT_DATA1
