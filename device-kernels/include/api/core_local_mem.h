// An address in this core's L1 that acts as a pointer to T, and as an endpoint of `Noc`.
//
// With many cores it is quicker on the emulator than an address that is cast to a pointer.
#pragma once

#include "api/lock.h"

#ifndef COMPILE_FOR_TRISC
#include "api/dataflow/endpoints.h"
#include "api/tensor/noc_traits.h"
#endif

template <typename T, typename Address = uintptr_t>
class CoreLocalMem {
    static_assert(std::is_unsigned_v<Address> && sizeof(Address) >= 4,
                  "an address is unsigned, and has at least 32 bits");

public:
    KM_INLINE CoreLocalMem(Address address) : address_(address) {}
    KM_INLINE CoreLocalMem(T* pointer) : address_(km::target::l1_address(pointer)) {}

    KM_INLINE uint32_t get_address() const { return address_; }
    KM_INLINE T* get_unsafe_ptr() const { return reinterpret_cast<T*>(uintptr_t{address_}); }
    [[nodiscard]] KM_INLINE auto scoped_lock(size_t) const { return km::objects::idle_lock(); }

    KM_INLINE T* operator->() const { return reinterpret_cast<T*>(km::target::l1_bytes(address_)); }
    KM_INLINE T& operator*() const { return *operator->(); }
    KM_INLINE T& operator[](uint32_t index) const { return *(*this + index); }

    KM_INLINE CoreLocalMem& operator+=(ptrdiff_t count) {
        return address_ += count * sizeof(T), *this;
    }
    KM_INLINE CoreLocalMem& operator-=(ptrdiff_t count) { return *this += -count; }
    KM_INLINE CoreLocalMem& operator++() { return *this += 1; }
    KM_INLINE CoreLocalMem& operator--() { return *this -= 1; }
    KM_INLINE CoreLocalMem operator++(int) { return ++*this - 1; }
    KM_INLINE CoreLocalMem operator--(int) { return --*this + 1; }
    KM_INLINE CoreLocalMem operator+(ptrdiff_t count) const { return CoreLocalMem(*this) += count; }
    KM_INLINE CoreLocalMem operator-(ptrdiff_t count) const { return CoreLocalMem(*this) -= count; }
    KM_INLINE ptrdiff_t operator-(const CoreLocalMem& other) const {
        return operator->() - other.operator->();
    }

    KM_INLINE bool operator==(const CoreLocalMem& other) const {
        return address_ == other.address_;
    }
    KM_INLINE bool operator!=(const CoreLocalMem& other) const {
        return address_ != other.address_;
    }
    KM_INLINE bool operator<(const CoreLocalMem& other) const { return address_ < other.address_; }
    KM_INLINE bool operator<=(const CoreLocalMem& other) const {
        return address_ <= other.address_;
    }
    KM_INLINE bool operator>(const CoreLocalMem& other) const { return other < *this; }
    KM_INLINE bool operator>=(const CoreLocalMem& other) const { return other <= *this; }
    KM_INLINE explicit operator bool() const { return address_ != 0; }

    KM_INLINE uint32_t km_source() const { return address_; }
    KM_INLINE uint32_t km_target() const { return address_; }

private:
    uint32_t address_;
};

#ifndef COMPILE_FOR_TRISC
template <typename T, typename Address>
struct noc_traits_t<CoreLocalMem<T, Address>>
    : km::objects::UnicastTraits<CoreLocalMem<T, Address>> {};
#endif
