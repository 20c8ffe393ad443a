// What the compiler calls from a kernel's own code: before each basic block, load and store.
//
// The kernel is built with -fsanitize-coverage=trace-pc and -fsanitize=thread, but with these in
// place of any sanitizer library. They charge time for plain C++, let a loop be interrupted, and
// show the worker each access to L1.
#pragma once

#include "komorebi/emulator/context.h"

namespace km::emulator {

/// The least that a basic block costs. `HostToolchain::charge` adds its instructions, but not in
/// a kernel with vectors, which has no modelled time, nor in an X280 thread.
#if defined(KM_VECTORS) || defined(KM_X280)
constexpr int64_t kBlockCycles = 8;
#else
constexpr int64_t kBlockCycles = 1;
#endif

/// Bits of an access's kind.
enum : uint32_t { kStore = 1, kVolatile = 2 };

/// True for a pointer from km::l1(), and for an address that was cast to a pointer.
KM_INLINE bool in_l1(const volatile void* pointer) {
    const uint64_t high = bits(pointer) >> 32;
    return high == 0 || high == bits(context().l1) >> 32;
}

KM_INLINE void access(const volatile void* pointer, uint64_t bytes, uint32_t kind) {
    if (!in_l1(pointer)) {
        context().wrote |= kind & kStore;
    } else if (kind == kVolatile) {
        KM_CALL(poll, bits(pointer), static_cast<uint32_t>(bytes));
    } else if (bytes > 0) {
        KM_CALL(access, bits(pointer), bytes, kind);
    }
}

KM_INLINE void begin_block(uint32_t more) {
    const bool deep = bits(__builtin_frame_address(0)) < context().floor;
    if (__builtin_expect((context().fuel -= kBlockCycles + more) < 0 || deep, 0)) {
        KM_CALL(refuel);
    }
}

}  // namespace km::emulator

#define KM_HOOK extern "C" KM_UNHOOKED __attribute__((used, noinline))

KM_HOOK void __sanitizer_cov_trace_pc() { km::emulator::begin_block(0); }
/// `HostToolchain::charge` calls this instead for a block that costs `more`.
KM_HOOK void km_begin_block(uint32_t more) { km::emulator::begin_block(more); }

#define KM_ACCESS_HOOK(name, bytes, kind) \
    KM_HOOK void __tsan_##name##bytes(void* pointer) { km::emulator::access(pointer, bytes, kind); }
#define KM_ACCESS_HOOKS(bytes)                                    \
    KM_ACCESS_HOOK(read, bytes, 0)                                \
    KM_ACCESS_HOOK(write, bytes, km::emulator::kStore)            \
    KM_ACCESS_HOOK(volatile_read, bytes, km::emulator::kVolatile) \
    KM_ACCESS_HOOK(volatile_write, bytes, km::emulator::kVolatile | km::emulator::kStore)
KM_ACCESS_HOOKS(1)
KM_ACCESS_HOOKS(2)
KM_ACCESS_HOOKS(4)
KM_ACCESS_HOOKS(8)
KM_ACCESS_HOOKS(16)

KM_HOOK void __tsan_read_range(void* pointer, long bytes) {
    km::emulator::access(pointer, bytes, 0);
}
KM_HOOK void __tsan_write_range(void* pointer, long bytes) {
    km::emulator::access(pointer, bytes, km::emulator::kStore);
}

// These have nothing to do; the last, since a kernel's statics are never destroyed. They are
// aliases, since each function adds to every kernel's compile.
KM_HOOK int km_do_nothing() { return 0; }
asm(".set __tsan_init, km_do_nothing; .set __tsan_vptr_update, km_do_nothing");
asm(".set __tsan_atomic_thread_fence, km_do_nothing");
asm(".set __tsan_atomic_signal_fence, km_do_nothing; .set __cxa_atexit, km_do_nothing");

// The compiler leaves these to a sanitizer's library too. The link sends their callers here.
extern "C" void* __real_memmove(void*, const void*, size_t);
extern "C" void* __real_memset(void*, int, size_t);
extern "C" int __real_memcmp(const void*, const void*, size_t);

KM_HOOK void* __wrap_memmove(void* to, const void* from, size_t bytes) {
    km::emulator::access(from, bytes, 0);
    km::emulator::access(to, bytes, km::emulator::kStore);
    km::emulator::context().fuel -= bytes / 2;  // a load and a store for each word
    return __real_memmove(to, from, bytes);
}
extern "C" void* __wrap_memcpy(void*, const void*, size_t) __attribute__((alias("__wrap_memmove")));
KM_HOOK void* __wrap_memset(void* to, int byte, size_t bytes) {
    km::emulator::access(to, bytes, km::emulator::kStore);
    km::emulator::context().fuel -= bytes / 4;
    return __real_memset(to, byte, bytes);
}
KM_HOOK int __wrap_memcmp(const void* a, const void* b, size_t bytes) {
    km::emulator::access(a, bytes, 0);
    km::emulator::access(b, bytes, 0);
    km::emulator::context().fuel -= bytes / 2;
    return __real_memcmp(a, b, bytes);
}

// The standard library calls the built-ins, which could be expanded with no hook.
#define __builtin_memcpy __wrap_memcpy
#define __builtin_memmove __wrap_memmove
#define __builtin_memset __wrap_memset
