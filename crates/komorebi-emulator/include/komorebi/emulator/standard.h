// The standard headers that tt-metal's object API brings with it, and that kernels rely on.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
