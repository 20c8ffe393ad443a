// Stands in for tt-metal's header.
#pragma once
#include <span>
namespace ttsl {
template <class T, std::size_t N = std::dynamic_extent>
using Span = std::span<T, N>;
}
