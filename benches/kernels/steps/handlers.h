#pragma once

#include "komorebi/device/km_args.hpp"

// It does nothing, but declares a tensor, so each such command waits for the one before.
constexpr uint32_t kHandlerStep = 1;
struct StepArgs {
    km::InOut state;
    uint32_t position;
};
