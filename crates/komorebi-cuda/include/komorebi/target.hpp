// A GPU's side of the runtime. `device-kernels/README.md` gives the contract.
#pragma once

#ifdef COMPILE_FOR_TRISC
#include "api/compute/common.h"
#else
#include "api/dataflow/dataflow_api.h"
#endif

namespace km::target {

constexpr uint32_t kRestartWord = 0;

/// The GPU's timer, as cycles of the nominal 1.35 GHz.
KM_INLINE uint64_t now() { return (cuda::nanoseconds() - cuda::settings().started) * 27 / 20; }
struct Watch {
    Watch() = default;
    KM_INLINE Watch(const volatile void*, uint32_t, const volatile void*) {}
};
KM_INLINE void park(uint64_t, Watch = {}) { cuda::back_off(); }
KM_INLINE void sleep(uint64_t) { cuda::back_off(); }

KM_INLINE void note_clock_read() {}
KM_INLINE bool take_clock_read() { return false; }
KM_INLINE void charge(uint32_t) {}
KM_INLINE void charge_bank(uint32_t, uint32_t, uint8_t) {}
KM_INLINE void giving_up() {}
KM_INLINE void enter_command(uint32_t) {}
KM_INLINE void leave_command() {}
KM_INLINE void command_issued(uint32_t) {}
KM_INLINE void command_ended(uint32_t) {}

KM_INLINE void switch_to(uint32_t program) {
    const uint32_t programs = cuda::settings().programs;
    const auto* starts = reinterpret_cast<const cuda::Start*>(cuda::settings().table);
    const cuda::Start start =
        program < programs ? starts[cuda::core_number() * programs + program] : cuda::Start{};
    if (start.patches == 0) {
        cuda::fault(cuda::kNoProgram, program);
    }
    cuda::core().next.offset = start.offset, cuda::core().next.patches = start.patches;
}

/// A page past the end is a fault only when it is transferred, as on the emulator.
KM_INLINE uint64_t guarded(uint64_t address, uint32_t page, uint32_t pages, bool) {
    const uint64_t shown = min(page, (1u << 30) - 1);
    return page < pages ? address : cuda::kPastTensorMark << 62 | shown << 32 | pages;
}

KM_INLINE volatile uint32_t* l1(uint32_t address) { return cuda::at<uint32_t>(address); }

KM_INLINE void touch(uint32_t, uint32_t) { fence(); }

KM_INLINE uint32_t pages_to_end_at_front(uint32_t cb) {
    return (cuda::buffer_layout(cb).end - cuda::front_address(cb)) / buffer_page_bytes(cb);
}
KM_INLINE uint32_t pages_to_end_at_back(uint32_t cb) {
    return (cuda::buffer_layout(cb).end - cuda::back_address(cb)) / buffer_page_bytes(cb);
}

#ifdef COMPILE_FOR_TRISC
KM_INLINE void meet() { cuda::meet(); }
KM_INLINE uint32_t share_from_unpack(uint32_t value) { return cuda::meet(value); }
KM_INLINE bool share_from_pack(bool value) { return cuda::meet(value); }
KM_INLINE constexpr bool pack_waits_alone() { return false; }
#endif

}  // namespace km::target
