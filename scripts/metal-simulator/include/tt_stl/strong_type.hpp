// Stands in for tt-metal's header: one T under a type of its own.
#pragma once
#include <compare>
#include <functional>
namespace ttsl {
template <class T, class Tag>
class StrongType {
    T held{};

public:
    constexpr StrongType() = default;
    constexpr explicit StrongType(T value) : held(value) {}
    constexpr const T& operator*() const { return held; }
    constexpr const T& get() const { return held; }
    auto operator<=>(const StrongType&) const = default;
};
}  // namespace ttsl
template <class T, class Tag>
struct std::hash<ttsl::StrongType<T, Tag>> {
    size_t operator()(const ttsl::StrongType<T, Tag>& id) const { return std::hash<T>{}(*id); }
};
