#pragma once

#include "komorebi/device/km_args.hpp"
#include "komorebi/device/km_arrival.hpp"

constexpr uint32_t kHandlerWrite = 1;
struct WriteArgs {
    km::In source;
    km::Out result;
    uint32_t page;
    bool to_source;
};

// The writer asks for `WriteArgs` here too.
constexpr uint32_t kHandlerUntyped = 2;
// a0: the core that is sent to.
constexpr uint32_t kHandlerEmit = 3;
