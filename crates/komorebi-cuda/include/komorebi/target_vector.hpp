// A GPU's side of "komorebi/device/km_vector.hpp". `docs/vector.md` is the contract.
//
// A turn of each() goes to a group of 16 threads, or of 8 if its vectors hold doubles. A thread
// holds one lane of each vector; those of a narrower vector repeat along the group.
#pragma once

#include "komorebi/device/km_page.hpp"

namespace km {

namespace cuda {

template <class A, class B>
constexpr bool kSame = false;
template <class A>
constexpr bool kSame<A, A> = true;

/// The lanes of this thread's group of `size`.
KM_INLINE uint32_t group_lanes(uint32_t size) { return ((1u << size) - 1) << lane() / size * size; }

/// The sum over all groups of `size` threads of a value that each group agrees on. The core has met
/// since its last such sum.
template <class T>
KM_INLINE T sum_over_groups(T value, uint32_t size) {
    converge();
    for (uint32_t apart = size; apart < 32; apart *= 2) {
        value += __shfl_xor_sync(kAllLanes, value, apart);
    }
    if (lane() == 0) {
        core().sums[warp()] = value;
    }
    meet();
    return (T(core().sums[0]) + T(core().sums[1])) + (T(core().sums[2]) + T(core().sums[3]));
}

}  // namespace cuda

/// `Lanes` floats or doubles, of 32 or 64 bytes in all.
template <class T, uint32_t Lanes = 64 / sizeof(T)>
class Vector {
    static_assert(cuda::kSame<T, float> || cuda::kSame<T, double>,
                  "a vector holds float or double");
    static_assert(Lanes * sizeof(T) == 32 || Lanes * sizeof(T) == 64, "a vector is 32 or 64 bytes");

public:
    static constexpr uint32_t kLanes = Lanes;
    /// How many sums a loop should keep in registers. More would leave room for fewer threads.
    static constexpr uint32_t kMaxSums = 6;

    KM_INLINE Vector() : own_(0) {}
    KM_INLINE explicit Vector(T value) : own_(value) {}

    KM_INLINE Vector operator-() const { return Vector(-own_); }
    KM_INLINE Vector operator+(const Vector& b) const { return Vector(own_ + b.own_); }
    KM_INLINE Vector operator-(const Vector& b) const { return Vector(own_ - b.own_); }
    KM_INLINE Vector operator*(const Vector& b) const { return Vector(own_ * b.own_); }
    KM_INLINE Vector operator/(const Vector& b) const { return Vector(own_ / b.own_); }

    KM_INLINE friend Vector fma(const Vector& a, const Vector& b, const Vector& c) {
        return Vector(::fma(a.own_, b.own_, c.own_));
    }
    KM_INLINE friend Vector min(const Vector& a, const Vector& b) {
        return a.own_ < b.own_ ? a : b;
    }
    KM_INLINE friend Vector max(const Vector& a, const Vector& b) {
        return a.own_ > b.own_ ? a : b;
    }

    KM_INLINE friend Vector select(const Vector& condition, const Vector& a, const Vector& b) {
        return condition.own_ != 0 ? a : b;
    }

    KM_INLINE Vector first(uint32_t count) const {
        return cuda::lane() % Lanes < count ? *this : Vector();
    }

    KM_INLINE T sum() const {
        T sum = own_;
#pragma unroll
        for (uint32_t apart = Lanes / 2; apart > 0; apart /= 2) {
            sum += __shfl_xor_sync(cuda::group_lanes(Lanes), sum, apart);
        }
        return sum;
    }

    /// Lane i of the result is lane `From[i]` of this.
    template <uint32_t... From>
    KM_INLINE Vector shuffle() const {
        static_assert(sizeof...(From) == Lanes && ((From < Lanes) && ...),
                      "name one lane for each");
        uint64_t nibbles = 0;
        uint32_t shift = 0;
        ((nibbles |= uint64_t{From} << shift, shift += 4), ...);
        const uint32_t from = nibbles >> cuda::lane() % Lanes * 4 & 15;
        return Vector(__shfl_sync(cuda::group_lanes(Lanes), own_, from, Lanes));
    }

private:
    template <class>
    friend class Span;

    T own_;
};

namespace target {

/// This target makes no use of the promise of bound_for(): the writer copies the page.
KM_INLINE void bind(uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t) {}

}  // namespace target

/// Elements of a page, inside the body of each(). An index past their end stops the command.
template <class T>
class Span {
    static constexpr bool kWritable = detail::Element<T>::kWritable;

public:
    using Element = typename detail::Element<T>::Type;

    KM_INLINE Span(Page<T> page, uint32_t group)
        : size_(cuda::buffer_layout(page.cb).page_bytes / sizeof(T)), group_(group) {
        const uint32_t first =
            kWritable ? cuda::back_address(page.cb) : cuda::front_address(page.cb);
        address_ = cuda::page_address(page.cb, first, page.page, size_ * sizeof(T));
    }

    KM_INLINE uint32_t size() const { return size_; }

    KM_INLINE Span part(uint32_t first, uint32_t count) const {
        return {reach(first, count), count, group_};
    }

    KM_INLINE Element operator[](uint32_t index) const { return read(reach(index, 1)); }

    template <uint32_t Lanes = 64 / sizeof(T)>
    KM_INLINE Vector<Element, Lanes> load(uint32_t first) const {
        return gather<1, Lanes>(first);
    }

    template <uint32_t Stride, uint32_t Lanes = 64 / sizeof(T)>
    KM_INLINE Vector<Element, Lanes> gather(uint32_t first) const {
        const uint32_t address = reach(first, (Lanes - 1) * Stride + 1);
        return Vector<Element, Lanes>(read(address + cuda::lane() % Lanes * Stride * sizeof(T)));
    }

    template <uint32_t Lanes = 64 / sizeof(T), class Index>
    KM_INLINE Vector<Element, Lanes> look_up(const Span<Index>& indices, uint32_t first) const {
        return Vector<Element, Lanes>((*this)[indices.part(first, Lanes)[cuda::lane() % Lanes]]);
    }

    template <uint32_t Count, uint32_t Lanes = 64 / sizeof(T)>
    KM_INLINE Vector<Element, Lanes> load_first(uint32_t first) const {
        static_assert(Count >= 1 && Count <= Lanes, "give from 1 lane to all of them");
        const uint32_t own = min(cuda::lane() % Lanes, Count - 1);
        return Vector<Element, Lanes>(read(reach(first, Count) + own * sizeof(T))).first(Count);
    }

    template <uint32_t Lanes>
    KM_INLINE void store(uint32_t first, const Vector<Element, Lanes>& vector) const {
        store_first<Lanes>(first, vector);
    }

    template <uint32_t Count, uint32_t Lanes>
    KM_INLINE void store_first(uint32_t first, const Vector<Element, Lanes>& vector) const {
        static_assert(kWritable, "only a page from km::back() can be written");
        static_assert(Count >= 1 && Count <= Lanes, "give from 1 lane to all of them");
        const uint32_t address = reach(first, Count);
        if (cuda::lane() % group_ < Count) {
            cuda::at<T>(address)[cuda::lane() % Lanes] = vector.own_;
        }
        // The next store may put another thread's lane in the same place.
        cuda::sync_warp(cuda::group_lanes(group_));
    }

    KM_INLINE void prefetch(uint32_t) const {}

private:
    friend class Spans<T>;

    KM_INLINE Span(uint32_t address, uint32_t size, uint32_t group)
        : address_(address), size_(size), group_(group) {}

    KM_INLINE Element read(uint32_t address) const {
        const Element value = *cuda::at<T>(address);
        if constexpr (kWritable) {
            cuda::sync_warp(cuda::group_lanes(group_));
        }
        return value;
    }

    KM_INLINE uint32_t reach(uint32_t first, uint32_t count) const {
        if (uint64_t{first} + count > size_) {
            cuda::fault(cuda::kVectorRange, first + count - 1, size_);
        }
        return address_ + first * sizeof(T);
    }

    uint32_t address_, size_, group_;
};

/// Several pages, inside the body of each().
template <class T>
class Spans {
public:
    using Element = typename Span<T>::Element;

    KM_INLINE Spans(Pages<T> pages, uint32_t group)
        : first_(Page<T>{pages.cb, 0}, group),
          count_(pages.count),
          pitch_(first_.size_ * sizeof(T)) {
        cuda::page_address(pages.cb, first_.address_, count_, 0);
    }

    KM_INLINE Span<T> operator[](uint32_t page) const {
        if (page >= count_) {
            cuda::fault(cuda::kVectorRange, page, count_);
        }
        return {first_.address_ + page * pitch_, first_.size_, first_.group_};
    }

    KM_INLINE Spans part(uint32_t pages, uint32_t first, uint32_t count) const {
        (void)(*this)[pages - 1];
        Spans part = *this;
        part.count_ = pages, part.first_ = first_.part(first, count);
        return part;
    }

private:
    Span<T> first_;
    uint32_t count_, pitch_;
};

/// Calls `body(index, spans...)` for each index below `count`, many at once. If the body returns a
/// Vector, every thread gets the sum of all their lanes.
template <class Body, class... P>
KM_INLINE auto each(uint32_t count, Body body, P... pages) {
    using Reduction = detail::ReductionOf<Body, P...>;
    typename Reduction::Sum sum;
    constexpr uint32_t group = (cuda::kSame<typename P::InLoop::Element, float> || ...) ? 16 : 8;
    // Other warps may have stored to these pages since they were reserved.
    cuda::meet();
    const auto take_turns = [&](typename P::InLoop... spans) KM_LAMBDA {
        for (uint32_t index = cuda::thread() / group; index < count;
             index += cuda::kComputeThreads / group) {
            if constexpr (Reduction::kSums) {
                sum = sum + body(index, spans...);
            } else {
                body(index, spans...);
            }
        }
    };
    take_turns(typename P::InLoop(pages, group)...);
    cuda::rejoin();
    if constexpr (Reduction::kSums) {
        return cuda::sum_over_groups(sum.sum(), group);
    }
}

}  // namespace km
