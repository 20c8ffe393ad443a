// The emulator's side of the runtime. `device-kernels/README.md` gives the contract.
#pragma once

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif

namespace km::target {

KM_INLINE uint64_t now() { return KM_CALL(now); }

KM_INLINE void note_clock_read() { emulator::store_unhooked(emulator::context().clock_read, 1u); }
KM_INLINE bool take_clock_read() {
    const bool read = emulator::context().clock_read;
    emulator::store_unhooked(emulator::context().clock_read, 0u);
    return read;
}

struct Watch {
    uint32_t first = 0, bytes = ~0u, flag = 0;

    Watch() = default;
    KM_INLINE Watch(const volatile void* words, uint32_t length, const volatile void* stop)
        : first(emulator::bits(words)), bytes(length), flag(emulator::bits(stop)) {}
};

KM_INLINE void park(uint64_t until, Watch watch = {}) {
    KM_CALL(park, until, watch.first, watch.bytes, watch.flag);
}
KM_INLINE void sleep(uint64_t until) { KM_CALL(sleep, until); }
KM_INLINE void charge(uint32_t cycles) { emulator::context().fuel -= cycles; }
KM_INLINE void charge_bank(uint32_t bank, uint32_t cycles, uint8_t noc) {
    KM_CALL(charge_bank, bank, cycles, noc);
}
KM_INLINE void giving_up() { KM_CALL(giving_up); }

KM_INLINE void enter_command(uint32_t sequence) {
    emulator::store_unhooked(emulator::context().entered, emulator::context().fuel);
    emulator::store_unhooked<uint64_t>(emulator::context().command, sequence);
}
KM_INLINE void leave_command() { emulator::set_bit_32_unhooked(emulator::context().command); }
KM_INLINE void command_issued(uint32_t sequence) { KM_CALL(command_issued, sequence); }
KM_INLINE void command_ended(uint32_t sequence) { KM_CALL(command_ended, sequence); }

KM_INLINE void switch_to(uint32_t program) { KM_CALL(switch_to, program); }
constexpr uint32_t kRestartWord = 0;

#ifndef COMPILE_FOR_TRISC
/// The worker reports a transfer that breaks the marks in an address's top two bits.
KM_INLINE uint64_t guarded(uint64_t address, uint32_t page, uint32_t pages, bool writable) {
    constexpr uint64_t kReadOnly = uint64_t{1} << 63;
    return bounded(address | (writable ? 0 : kReadOnly), page, pages);
}
#endif

KM_INLINE volatile uint32_t* l1(uint32_t address) {
    return reinterpret_cast<volatile uint32_t*>(l1_bytes(address));
}

KM_INLINE void touch(uint32_t address, uint32_t bytes) {
    KM_CALL(access, emulator::bits(l1(address)), bytes, 0);
}

KM_INLINE uint32_t pages_to_end_at_front(uint32_t cb) {
    return buffer_field(cb, emulator::kPagesAfterFront);
}
KM_INLINE uint32_t pages_to_end_at_back(uint32_t cb) {
    return buffer_field(cb, emulator::kPagesAfterBack);
}

#ifdef COMPILE_FOR_TRISC
KM_INLINE void meet() { KM_CALL(meet); }
KM_INLINE uint32_t share_from_unpack(uint32_t value) { return value; }
KM_INLINE bool share_from_pack(bool value) { return value; }
KM_INLINE constexpr bool pack_waits_alone() { return true; }
#endif

}  // namespace km::target
