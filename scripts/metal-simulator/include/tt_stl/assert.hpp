// Stands in for tt-metal's header, for the checks in its inline functions.
#pragma once
#include <stdexcept>
#define TT_THROW(...) throw std::runtime_error(#__VA_ARGS__)
#define TT_FATAL(holds, ...)                            \
    do {                                                \
        if (!(holds)) throw std::runtime_error(#holds); \
    } while (0)
#define TT_ASSERT(...) \
    do {               \
    } while (0)
