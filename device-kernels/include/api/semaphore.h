// One of the program's semaphores as an object, for the reader and the writer.
#pragma once

#include "api/dataflow/noc.h"

/// A Blackhole's movers have only the first kind.
enum class SemScope : uint8_t { LOCAL_NONATOMIC, DM_LOCAL_CACHED, EXTERNAL, COMPUTE_ATOMIC };

struct SemaphoreBindingToken {
    uint32_t id;
    SemScope scope;
};

template <ProgrammableCoreType = ProgrammableCoreType::TENSIX>
class Semaphore {
public:
    KM_INLINE explicit Semaphore(uint32_t id) : address_(get_semaphore(id)) {}
    KM_INLINE explicit Semaphore(SemaphoreBindingToken token) : Semaphore(token.id) {
        ASSERT(token.scope == SemScope::LOCAL_NONATOMIC);
    }

    KM_INLINE uint32_t value() const { return invalidate_l1_cache(), *word(); }
    KM_INLINE void set(uint32_t value) { noc_semaphore_set(word(), value); }
    KM_INLINE void wait(uint32_t value) const { noc_semaphore_wait(word(), value); }
    KM_INLINE void wait_min(uint32_t value) const { noc_semaphore_wait_min(word(), value); }

    /// A load and a store: an increment from another core may be lost between them.
    KM_INLINE void up(uint32_t amount) { set(value() + amount); }
    KM_INLINE void down(uint32_t amount) { wait_min(amount), set(value() - amount); }

    /// Adds to this semaphore on the core at NoC (x, y), atomically.
    KM_INLINE void up(const Noc& noc, uint32_t x, uint32_t y, uint32_t amount,
                      uint8_t = NOC_UNICAST_WRITE_VC) {
        noc_semaphore_inc(get_noc_addr(x, y, address_), amount, noc.get_noc_id());
    }

    /// Copies its value to `other` on the core at NoC (x, y).
    KM_INLINE void relay_unicast(const Noc& noc, const Semaphore& other, uint32_t x, uint32_t y) {
        noc_semaphore_set_remote(address_, get_noc_addr(x, y, other.address_), noc.get_noc_id());
    }

    /// Copies its value to `other` on each core of a rectangle.
    template <NocOptions options = NocOptions::DEFAULT>
    KM_INLINE void relay_multicast(const Noc& noc, const Semaphore& other, uint32_t x0, uint32_t y0,
                                   uint32_t x1, uint32_t y1, uint32_t receivers,
                                   bool linked = false) {
        const uint64_t all = get_noc_multicast_addr(x0, y0, x1, y1, other.address_);
        if constexpr (has_flag(options, NocOptions::MCAST_INCL_SRC)) {
            noc_semaphore_set_multicast_loopback_src(address_, all, receivers, linked,
                                                     noc.get_noc_id());
        } else {
            noc_semaphore_set_multicast(address_, all, receivers, linked, noc.get_noc_id());
        }
    }

    template <NocOptions options = NocOptions::DEFAULT>
    KM_INLINE void set_multicast(const Noc& noc, uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1,
                                 uint32_t receivers, bool linked = false) {
        relay_multicast<options>(noc, *this, x0, y0, x1, y1, receivers, linked);
    }

    KM_INLINE void inc_multicast(const Noc& noc, uint32_t x0, uint32_t y0, uint32_t x1, uint32_t y1,
                                 uint32_t amount, uint32_t receivers) {
        noc_semaphore_inc_multicast(get_noc_multicast_addr(x0, y0, x1, y1, address_), amount,
                                    receivers, noc.get_noc_id());
    }

private:
    KM_INLINE volatile uint32_t* word() const {
        return reinterpret_cast<volatile uint32_t*>(km::target::l1_bytes(address_));
    }

    uint32_t address_;
};
