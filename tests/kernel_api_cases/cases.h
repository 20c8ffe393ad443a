// A test picks a case by a part of its text, and passes the number of its line as an argument.
// The cases after `#ifndef KM_CUDA` use what a GPU lacks.
#pragma once

#define CASE(...)    \
    case __LINE__: { \
        __VA_ARGS__; \
        break;       \
    }

constexpr uint32_t bits(float value) { return __builtin_bit_cast(uint32_t, value); }
