// Walking over the pages of a tensor, or of one of its shards.
#pragma once

#include "komorebi/primitives/noc.h"

namespace tensor_accessor {

/// A page's NoC address, and its number in the whole tensor.
class Page {
public:
    KM_INLINE Page(uint64_t address, uint32_t page) : address_(address), page_(page) {}

    KM_INLINE uint64_t noc_addr() const { return address_; }
    KM_INLINE uint32_t page_id() const { return page_; }

    KM_INLINE const Page* operator->() const { return this; }

private:
    uint64_t address_;
    uint32_t page_;
};

/// A range of pages. `Find` gives the Page at each place.
template <typename Find>
class PageRange {
public:
    class Iterator {
    public:
        KM_INLINE Iterator(Find find, uint32_t place, uint32_t end)
            : find_(find), place_(place < end ? place : end), end_(end) {}

        KM_INLINE Page operator*() const { return find_(place_); }
        KM_INLINE Page operator->() const { return find_(place_); }
        KM_INLINE Page operator[](uint32_t steps) const { return find_(place_ + steps); }

        KM_INLINE Iterator operator+(uint32_t steps) const { return {find_, place_ + steps, end_}; }
        KM_INLINE Iterator& operator+=(uint32_t steps) {
            return place_ = (*this + steps).place_, *this;
        }
        KM_INLINE Iterator& operator++() { return *this += 1; }
        KM_INLINE Iterator operator++(int) {
            const Iterator before = *this;
            return ++*this, before;
        }

        KM_INLINE bool operator==(const Iterator& other) const { return place_ == other.place_; }
        KM_INLINE bool operator!=(const Iterator& other) const { return place_ != other.place_; }
        KM_INLINE bool operator<(const Iterator& other) const { return place_ < other.place_; }

    private:
        Find find_;
        uint32_t place_, end_;
    };

    KM_INLINE PageRange(Find find, uint32_t first, uint32_t end)
        : find_(find), first_(first), end_(end) {}

    KM_INLINE Iterator begin() const { return {find_, first_, end_}; }
    KM_INLINE Iterator end() const { return {find_, end_, end_}; }

private:
    Find find_;
    uint32_t first_, end_;
};

}  // namespace tensor_accessor

namespace km::api {

/// The pages of a tensor from `first` up to `end`.
template <typename Accessor>
KM_INLINE auto pages_of(const Accessor& tensor, uint32_t first, uint32_t end, uint8_t noc) {
    const auto find = [tensor, noc](uint32_t page) KM_LAMBDA {
        return tensor_accessor::Page(tensor.get_noc_addr(page, 0, noc), page);
    };
    return tensor_accessor::PageRange<decltype(find)>(find, first, end);
}

}  // namespace km::api
