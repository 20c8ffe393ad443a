// Stands in for fmt. tt-metal's headers declare formatters, and the shim formats nothing.
#pragma once
#include <string_view>
namespace fmt {
using std::string_view;
struct format_parse_context {
    using iterator = const char*;
    constexpr iterator begin() const { return nullptr; }
    constexpr iterator end() const { return nullptr; }
};
struct format_context {
    using iterator = char*;
    iterator out();
};
template <class T, class Char = char, class Enable = void>
struct formatter {
    format_context::iterator format(const T&, format_context&) const;
};
template <class... Values>
format_context::iterator format_to(format_context::iterator, string_view, const Values&...);
}  // namespace fmt
