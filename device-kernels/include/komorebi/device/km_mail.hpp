// The L1 that the three kernels of a dynamic program share: some counters, and then the messages.
//
// A message goes from compute's outbox, by the writer, into one of the few slots that the receiving
// core keeps for this sender. That core's reader moves it on to the ring that compute reads,
// through a queue in DRAM if the ring is full, and acknowledges it, which frees the slot.
#pragma once

#include "komorebi/device/km_worker.hpp"

namespace km::mail {

/// The count for each other core has 4 bits, so that a few words cover all cores. A count overflows
/// into its neighbour, so only the difference of two such words is meaningful.
constexpr uint32_t kCoresInWord = 8;
constexpr uint32_t kMaxCores = 256;
constexpr uint32_t kWords = kMaxCores / kCoresInWord;

KM_INLINE constexpr uint32_t shift_of(uint32_t core) { return core % kCoresInWord * 4; }

struct Counters {
    // Written by other cores.
    uint32_t arrived[kWords];       // messages, by sender
    uint32_t acknowledged[kWords];  // by receiver
    km_chunk_t ended;               // the sequence of the last run that has ended
    km_chunk_t idle_ranks;          // on the first counter core: ranks that have become idle
    // Written by this core. They count messages since the program was loaded.
    km_chunk_t announcement;  // the source of `ended`
    uint32_t posted;          // compute has put them in the outbox
    uint32_t sent;            // the writer has taken them out
    uint32_t settled;         // and has had every one acknowledged
    uint32_t delivered;       // the reader has put them in the ring
    uint32_t handled;         // compute is done with them
    uint32_t waiting;  // waiting_after(handled) once compute waits for more, and 0 between runs
};
static_assert(sizeof(Counters) <= KM_MAIL_COUNTER_BYTES);

KM_INLINE constexpr uint32_t waiting_after(uint32_t handled) { return handled << 1 | 1; }

/// The first words of each kernel's own arguments. Compute has only the first three.
enum : uint32_t { kArgAddress, kArgShape, kArgQuota, kArgSlots, kArgQueue, kArgQueuePages };

/// Where everything is, and how a command's group divides.
struct Layout {
    uint32_t address = 0;
    uint32_t handler = 0;
    uint32_t counter_cores = 0;
    uint32_t bytes = 0;  // of a message

    template <class Kernel>
    KM_INLINE static Layout of(const Kernel& kernel) {
        const uint32_t shape = kernel.arg(kArgShape);
        return {kernel.arg(kArgAddress), shape & 0xFF, shape >> 8 & 0xFF, shape >> 16};
    }

    KM_INLINE volatile Counters& counters() const {
        return *reinterpret_cast<volatile Counters*>(target::l1(address));
    }

    KM_INLINE uint32_t ranks(const km_command_t& command) const {
        return count(command) > counter_cores ? count(command) - counter_cores : 0;
    }

    KM_INLINE uint32_t outbox(uint32_t number) const { return at(number % KM_MAIL_RING); }
    KM_INLINE uint32_t ring(uint32_t number) const {
        return at(KM_MAIL_RING + number % KM_MAIL_RING);
    }
    /// The page that is being filled for the queue.
    KM_INLINE uint32_t page(uint32_t index) const { return at(2 * KM_MAIL_RING + index); }
    KM_INLINE uint32_t inbox(uint32_t slot) const { return page(KM_MAIL_PAGE + slot); }

    KM_INLINE uint32_t at(uint32_t index) const {
        return address + KM_MAIL_COUNTER_BYTES + index * bytes;
    }

    /// Copies all of a message but word 0.
    KM_RUNTIME void copy(uint32_t to, const volatile uint32_t* from) const {
        volatile tt_l1_ptr uint32_t* words = target::l1(to);
        target::charge(bytes / 4 * cost::kMailWord);
        words[0] = 0;
        for (uint32_t word = 1; word < bytes / 4; word++) {
            words[word] = from[word];
        }
    }
};

}  // namespace km::mail
