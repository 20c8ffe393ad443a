// Ports: sending pages from one core into a buffer of another.
//
// A port is a counter in the receiver's control block. The sender writes a slot of the receiver's
// arrival buffer and then adds 1; it neither waits for the receiver nor knows whether the slot is
// free. So use each slot once in a command, and make the command exclusive. The receiver gives up
// if it finds that either rule was broken.
#pragma once

#include "komorebi/device/km_slots.hpp"
#include "komorebi/device/km_worker.hpp"

namespace km {

/// All `pages` pages of buffer `cb`, cut into slots of `per` pages.
struct Arrival {
    uint32_t cb;
    uint32_t pages;
    uint32_t per = 1;
};

/// The `times` for a wait that depends on a port, so that the port's own wait gives up first.
constexpr uint32_t kBehindPort = 2;

KM_INLINE constexpr uint32_t arrival_slots(const Arrival& arrival) {
    return arrival.per == 0 ? 0 : arrival.pages / arrival.per;
}

/// The first page of a slot, as compute counts tiles after take().
KM_INLINE constexpr uint32_t slot_page(const Arrival& arrival, uint32_t slot) {
    return slot * arrival.per;
}

#ifdef COMPILE_FOR_TRISC

/// Waits for the arrival buffer that the reader's arrive() hands over. False: it gave up.
KM_INLINE bool take(const Compute& compute, const Arrival& arrival) {
    return compute.wait_front(arrival.cb, arrival.pages, kBehindPort);
}

/// Gives the whole arrival buffer back.
KM_RUNTIME void untake([[maybe_unused]] const Arrival& arrival) {
    UNPACK((detail::release_slots(Compute(), arrival.cb, arrival_slots(arrival))));
    cb_pop_front(arrival.cb, arrival.pages);
}

#else

namespace detail {

KM_RUNTIME bool check_port(const Core& core, const Arrival& arrival, uint32_t port,
                           uint32_t slots_needed, uint32_t where) {
    const uint32_t pages = target::buffer_pages(arrival.cb);
    if (arrival.pages != pages) {
        return core.give_up(kGaveBadItem, {where, arrival.cb, arrival.pages, pages},
                            kCauseArrivalSize);
    }
    if (slots_needed > arrival_slots(arrival)) {
        return core.give_up(kGaveBadItem, {where, arrival.cb, slots_needed, arrival_slots(arrival)},
                            kCauseFewSlots);
    }
    return port < KM_PORTS || core.give_up(kGaveBadItem, {where, port}, kCauseNoPort);
}

}  // namespace detail

/// Waits for `pages` pages in buffer `cb`, sends them to a slot of the arrival buffer of core `to`
/// (a number, not a rank), adds 1 to that core's port, and pops them. False: it gave up.
KM_RUNTIME bool emit(const Writer& writer, const km_command_t& command, const Arrival& arrival,
                     uint32_t cb, uint32_t pages, uint32_t to, uint32_t port, uint32_t slot) {
    const uint32_t slots_needed = slot + 1 == 0 ? slot : slot + 1;
    if (!detail::check_port(writer, arrival, port, slots_needed, kWhereEmit) ||
        !writer.claim_ports(command, kWhereEmit)) {
        return false;
    }
    if (to >= writer.args().cores) {
        return writer.give_up(kGaveBadItem, {kWhereEmit, to, writer.args().cores}, kCauseNoCore);
    }
    if (writer.args().shared && !in_group(command, to)) {
        return writer.give_up(kGaveBadItem, {kWhereEmit, to, command.group}, kCauseOffGroup);
    }
    const uint32_t bytes = pages * target::buffer_page_bytes(cb);
    const uint32_t slot_bytes = arrival.per * target::buffer_page_bytes(arrival.cb);
    if (bytes > slot_bytes) {
        return writer.give_up(kGaveBadItem, {kWhereEmit, arrival.cb, bytes, slot_bytes},
                              kCauseSlotSmall);
    }
    if (!writer.wait_front(cb, pages, kBehindPort, {kWhereEmit, cb, pages, port})) {
        return false;
    }
    if (bytes > 0) {
        detail::mark_slot(writer, to, port, slot);
        const uint32_t address = target::buffer_base(arrival.cb) + slot * slot_bytes;
        noc_async_write(get_read_ptr(cb), writer.core_noc(to, address), bytes);
        noc_async_write_barrier();
    }
    const uint32_t counter = offsetof(km_control_t, exchange.ports) + port * sizeof(km_chunk_t);
    noc_semaphore_inc(writer.core_noc(to, writer.control(counter)), 1);
    noc_async_atomic_barrier();
    cb_pop_front(cb, pages);
    return true;
}

/// Waits for `senders` emits to a port of this core, then pushes the whole arrival buffer.
/// False: it gave up.
KM_RUNTIME bool arrive(const Reader& reader, const km_command_t& command, const Arrival& arrival,
                       uint32_t port, uint32_t senders) {
    if (!detail::check_port(reader, arrival, port, 0, kWherePort) ||
        !reader.claim_ports(command, kWherePort)) {
        return false;
    }
    volatile km_control_t& control = reader.block();
    const uint32_t taken = control.exchange.port_taken[port];
    const uint32_t slots = arrival_slots(arrival);
    const auto unpopped = [&]() KM_LAMBDA {
        return control.exchange.slots[port].holder == arrival.cb + 1 &&
               !target::pages_free(arrival.cb, arrival.pages);
    };
    uint32_t lost = detail::kNoSlot;
    const auto arrived = [&]() KM_LAMBDA {
        const bool all = control.exchange.ports[port].value - taken >= senders;
        lost = detail::overwritten_slot(control.exchange.slots[port], slots, unpopped);
        return all || lost != detail::kNoSlot;
    };
    if (!reader.await(arrived, {kWherePort, port, senders})) {
        return false;
    }
    if (lost == detail::kNoSlot) {
        control.exchange.port_taken[port] = taken + senders;
        if (!reader.reserve(arrival.cb, arrival.pages)) {
            return false;
        }
        lost = detail::hold_slots(control, arrival.cb, slots, port);
    }
    if (lost != detail::kNoSlot) {
        return reader.give_up(kGaveBadItem, {kWherePort, arrival.cb, lost, port},
                              kCauseOverwritten);
    }
    cb_push_back(arrival.cb, arrival.pages);
    return true;
}

#endif

}  // namespace km
