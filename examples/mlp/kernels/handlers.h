#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerActivate = 1;  // a0: a tensor, which changes in place; a1: its pages

constexpr uint32_t kInput = 0;
constexpr uint32_t kOutput = 16;
