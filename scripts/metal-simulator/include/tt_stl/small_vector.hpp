// Stands in for tt-metal's header, with the layout that the library was compiled with.
#pragma once
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <memory>
namespace ttsl {
// The layout: a pointer, two 32-bit counts, then room for N. Larger ones use malloc.
template <class T, std::size_t N = 8>
class SmallVector {
    T* first = reinterpret_cast<T*>(room);
    std::uint32_t count = 0, capacity = N;
    alignas(T) unsigned char room[N * sizeof(T)];
    bool spilled() const { return first != reinterpret_cast<const T*>(room); }

public:
    using value_type = T;
    using iterator = T*;
    using const_iterator = const T*;
    SmallVector() {}
    template <std::forward_iterator It>
    SmallVector(It from, It to) {
        const std::size_t n = std::distance(from, to);
        if (n > N) {
            first = static_cast<T*>(std::malloc(n * sizeof(T)));
            if (!first) throw std::bad_alloc();
            capacity = n;
        }
        std::uninitialized_copy(from, to, first);
        count = n;
    }
    SmallVector(std::initializer_list<T> all) : SmallVector(all.begin(), all.end()) {}
    SmallVector(const SmallVector& other) : SmallVector(other.begin(), other.end()) {}
    SmallVector& operator=(const SmallVector& other) {
        if (this != &other) {
            std::destroy_at(this);
            std::construct_at(this, other);
        }
        return *this;
    }
    ~SmallVector() {
        std::destroy_n(first, count);
        if (spilled()) std::free(first);
    }
    T* begin() const { return first; }
    T* end() const { return first + count; }
    T* data() const { return first; }
    std::size_t size() const { return count; }
    bool empty() const { return count == 0; }
    T& operator[](std::size_t i) const { return first[i]; }
    bool operator==(const SmallVector& other) const { return std::ranges::equal(*this, other); }
};
}  // namespace ttsl
