// Stands in for the driver's header, with its layout.
#pragma once
#include <compare>
#include <cstddef>
#include <functional>
namespace tt {
struct xy_pair {
    std::size_t x = 0, y = 0;
    constexpr xy_pair() = default;
    constexpr xy_pair(std::size_t x, std::size_t y) : x(x), y(y) {}
    constexpr auto operator<=>(const xy_pair&) const = default;
};
}  // namespace tt
using tt_xy_pair = tt::xy_pair;
template <>
struct std::hash<tt::xy_pair> {
    size_t operator()(const tt::xy_pair&) const;
};  // Never called.
