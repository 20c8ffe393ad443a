// The emulator's primitives for every kernel. `device-kernels/README.md` gives the contract.
#pragma once

#include "komorebi/api/types.h"
#include "komorebi/emulator/context.h"

/// Each buffer's tile_shape(), the fidelity, and a bit for each buffer that unpacks to the
/// registers. A kernel is first compiled without these, so that one image serves every format. If
/// it needs them as constants, the compiler's error names this array, and the kernel is compiled
/// again with them.
#ifdef KM_PROGRAM_FACTS
constexpr uint32_t km_program_facts[67] = {KM_PROGRAM_FACTS};
#else
extern const uint32_t km_program_facts[67];
#endif

namespace km::emulator {

enum BufferField : uint32_t {
    kReadPointer,
    kWritePointer,
    kPagesAfterFront,
    kPagesAfterBack,
    kBase,
    kPageBytes,
    kPages,
};

KM_INLINE uint32_t buffer_field(uint32_t cb, BufferField field) {
    return KM_CALL(buffer_fact, cb, field);
}

/// Reads through a pointer, so that the compiler objects only when a constant is really needed.
constexpr uint32_t entry(const uint32_t* facts, uint32_t cb) { return facts[cb]; }

}  // namespace km::emulator

namespace km::target {

using emulator::buffer_field;

KM_INLINE void assertion_failed(uint32_t /*line*/) { KM_CALL(assertion_failed); }
KM_INLINE uint32_t noc_coordinate(uint32_t axis) { return KM_CALL(coordinate, axis); }
KM_INLINE uint32_t core_column() { return KM_CALL(coordinate, 2); }
KM_INLINE uint32_t core_row() { return KM_CALL(coordinate, 3); }

KM_INLINE uint32_t argument_address(int index) { return KM_CALL(argument_address, index); }
KM_INLINE uint32_t argument(int index) {
#ifdef KM_COMMON_ARGS
    KM_CALL(check_argument, index, api::kFirstCommon, false);
#endif
    return KM_CALL(argument, index);
}
KM_INLINE uint32_t common_argument(int index) {
    KM_CALL(check_argument, index, api::kCommonWords, true);
    return KM_CALL(argument, api::kFirstCommon + index);
}

/// The emulator's L1 has no cache, so only the compiler needs holding back.
KM_INLINE void fence() { asm volatile("" ::: "memory"); }
KM_INLINE void publish(volatile uint32_t* word, uint32_t value) {
    KM_CALL(publish, emulator::bits(word), value);
}

/// With many cores this is quicker than a cast.
KM_INLINE char* l1_bytes(uint32_t address) { return emulator::context().l1 + address; }
KM_INLINE uint32_t l1_address(const volatile void* pointer) {
    // A local or a global has no address in L1.
    const uint64_t high = emulator::bits(pointer) >> 32;
    (high == 0 || high == emulator::bits(emulator::context().l1) >> 32) ? (void)0
                                                                        : assertion_failed(0);
    return static_cast<uint32_t>(emulator::bits(pointer));
}
template <typename T>
KM_INLINE T read_l1(uint32_t address, uint32_t index) {
    const auto* value = reinterpret_cast<const T*>(l1_bytes(address)) + index;
    KM_CALL(access, emulator::bits(value), sizeof(T), 0);
    return *value;
}

KM_INLINE void wait_front(uint32_t cb, uint32_t pages) { KM_CALL(wait_front, cb, pages); }
KM_INLINE void pop_front(uint32_t cb, uint32_t pages) { KM_CALL(pop_front, cb, pages); }
KM_INLINE void reserve_back(uint32_t cb, uint32_t pages) { KM_CALL(reserve_back, cb, pages); }
KM_INLINE void push_back(uint32_t cb, uint32_t pages) { KM_CALL(push_back, cb, pages); }
KM_INLINE bool pages_free(uint32_t cb, uint32_t pages) { return KM_CALL(pages_free, cb, pages); }
KM_INLINE bool pages_filled(uint32_t cb, uint32_t pages) {
    return KM_CALL(pages_filled, cb, pages);
}
KM_INLINE bool polled(bool ready) { return ready || (KM_CALL(poll, 0, 0), false); }

KM_INLINE uint32_t buffer_front(uint32_t cb) { return buffer_field(cb, emulator::kReadPointer); }
KM_INLINE uint32_t buffer_back(uint32_t cb) { return buffer_field(cb, emulator::kWritePointer); }
KM_INLINE uint32_t buffer_base(uint32_t cb) { return buffer_field(cb, emulator::kBase); }
KM_INLINE uint32_t buffer_page_bytes(uint32_t cb) { return buffer_field(cb, emulator::kPageBytes); }
KM_INLINE uint32_t buffer_pages(uint32_t cb) { return buffer_field(cb, emulator::kPages); }
KM_INLINE uint32_t front_page_address(uint32_t cb, uint32_t page) {
    return buffer_front(cb) + page * buffer_page_bytes(cb);
}

KM_INLINE constexpr uint32_t tile_shape(uint32_t cb) {
    if (__builtin_is_constant_evaluated()) {
        return emulator::entry(km_program_facts, cb);
    }
    return KM_CALL(buffer_shape, cb);
}

}  // namespace km::target
