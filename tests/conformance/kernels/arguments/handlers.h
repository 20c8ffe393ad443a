#pragma once

#include "komorebi/device/km_args.hpp"

constexpr uint32_t kPages = 0;  // the buffer
constexpr uint32_t kPageBytes = 64;
constexpr uint32_t kWords = 12;  // of each kernel's report

/// Copies six pages, each in another way, and has each kernel report the arguments that it got.
constexpr uint32_t kHandlerEcho = 1;
struct EchoArgs {
    bool on;
    double wide;
    km::In sources[2];  // the second is copied
    km::Out result;
    km::InOut unused;
    uint32_t report;  // an address in L1
    bool flags[3];
    int32_t type;
    float table[224], last;

    KM_INLINE void tell(uint32_t kernel) const {
        const union {
            double number;
            uint32_t words[2];
        } bits{wide};
        volatile tt_l1_ptr uint32_t* words = km::l1(report + kernel * kWords * 4);
        words[0] = on;
        words[1] = bits.words[0];
        words[2] = bits.words[1];
        words[3] = sources[0].pages;
        words[4] = sources[1].pages;
        words[5] = result.page_size;
        words[6] = unused.pages;
        words[7] = flags[0] + 2 * flags[1] + 4 * flags[2];
        words[8] = type;
        words[9] = float_bits(table[1]);
        words[10] = float_bits(table[223]);
        words[11] = float_bits(last);
    }

    KM_INLINE static uint32_t float_bits(float number) {
        const union {
            float number;
            uint32_t word;
        } bits{number};
        return bits.word;
    }
};
