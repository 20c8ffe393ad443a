// What the object API stands on: the target, and the standard headers that kernels expect with it.
#pragma once

#ifdef KM_CUDA
#error "the cuda target lacks tt-metal's object API and named arguments; use the free functions"
#endif

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "komorebi/target.hpp"
