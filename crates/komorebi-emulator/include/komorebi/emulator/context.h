// A kernel's link to the worker. Each core has its own copy of the kernel, and so of this.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KM_INLINE __attribute__((always_inline)) inline
#define KM_LAMBDA __attribute__((always_inline))
#if __has_attribute(no_sanitize_coverage)
#define KM_UNHOOKED __attribute__((no_sanitize("thread"), no_sanitize_coverage))
#else
#define KM_UNHOOKED __attribute__((no_sanitize("thread")))
#endif
#define KM_RUNTIME KM_UNHOOKED inline

// `Context` in the worker.
struct km_context_t {
    int64_t fuel;    // cycles that may pass before the worker must be called
    uint64_t wrote;  // the kernel has stored to memory of its own
    char* l1;
    void* link;
    void (*main)();
    uint64_t floor;    // the worker must be called when a frame lies below this
    uint64_t command;  // the sequence of the command that the kernel works on
    uint32_t page[3];  // see accessed_page()
};

extern "C" km_context_t km_context;

#include "komorebi/emulator/services.h"

/// Calls a service of the worker.
#define KM_CALL(name, ...) kmw_##name(&km_context, ##__VA_ARGS__)

namespace km::emulator {

KM_INLINE uint64_t bits(const volatile void* pointer) {
    return reinterpret_cast<uint64_t>(pointer);
}

/// Stores to the context without the compiler's hook, which would count it as the kernel's store.
template <typename T>
KM_INLINE void store_unhooked(T& field, T value) {
    asm volatile("mov %1, %0" : "=m"(field) : "r"(value));
}

}  // namespace km::emulator
