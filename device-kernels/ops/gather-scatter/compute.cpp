// Picks points by their indices in a table. REAL_TYPE is the type of a point.
#include "common/fields.hpp"
#include "handlers.h"

using Real = REAL_TYPE;
using V = km::Vector<Real>;
using In = km::Span<const Real>;
using Out = km::Span<Real>;
using Table = km::Span<const uint16_t>;

/// The most points that a turn picks.
constexpr uint32_t kTurn = 128;

/// Fills the back of `to` with the points of the front of `from` that a table starts with.
KM_INLINE void pick(uint32_t from, uint32_t tables, uint32_t to) {
    const auto body = [](uint32_t turn, In points, Table table, Out picked) KM_LAMBDA {
        const uint32_t end = ops::smaller((turn + 1) * kTurn, picked.size());
        for (uint32_t point = turn * kTurn; point < end; point += V::kLanes) {
            picked.store(point, points.look_up(table, point));
        }
    };
    const uint32_t points = km::target::buffer_page_bytes(to) / sizeof(Real);
    km::each((points + kTurn - 1) / kTurn, body, km::front<Real>(from), km::front<uint16_t>(tables),
             km::back<Real>(to));
}

/// Fills the back of kSums. The table's batches follow the indices of the item's `points`.
KM_INLINE void sum_batches(uint32_t points) {
    const auto body = [=](uint32_t batch, In sources, Table table, Out sums) KM_LAMBDA {
        const Table header = table.part(points + 2 * batch, 2);
        const uint32_t first = header[0] * kBatch, end = first + header[1] * kBatch;
        V parts[kBatch / V::kLanes];
        for (uint32_t term = first; term < end; term += kBatch) {
#pragma GCC unroll 2
            for (uint32_t part = 0; part < kBatch / V::kLanes; part++) {
                parts[part] = parts[part] + sources.look_up(table, term + part * V::kLanes);
            }
        }
#pragma GCC unroll 2
        for (uint32_t part = 0; part < kBatch / V::kLanes; part++) {
            sums.store(batch * kBatch + part * V::kLanes, parts[part]);
        }
    };
    km::each(km::target::buffer_page_bytes(kSums) / sizeof(Real) / kBatch, body,
             km::front<Real>(kSources), km::front<uint16_t>(kSumTables), km::back<Real>(kSums));
}

static bool pack_item(const km::Compute& compute, const PackArgs& p, uint32_t item) {
    if (!compute.wait_front(kInput, 1) || !compute.wait_front(kPackTables, 1) ||
        !ops::reserve_for(compute, kOutbox, p.outboxes,
                          ops::Item(p.outboxes, item, p.outboxes.page_size))) {
        return false;
    }
    pick(kInput, kPackTables, kOutbox);
    cb_push_back(kOutbox, 1);
    cb_pop_front(kInput, 1);
    cb_pop_front(kPackTables, 1);
    return true;
}

static bool sum_item(const km::Compute& compute, const SumArgs& s, uint32_t item) {
    if (!compute.wait_front(kSources, 1) || !compute.wait_front(kSumTables, 1) ||
        !compute.reserve_back(kSums, 1)) {
        return false;
    }
    sum_batches(s.item_bytes / sizeof(Real));
    cb_push_back(kSums, 1);
    cb_pop_front(kSources, 1);
    if (!compute.wait_front(kSums, 1) ||
        !ops::reserve_for(compute, kOutput, s.y, ops::Item(s.y, item, s.item_bytes))) {
        return false;
    }
    pick(kSums, kSumTables, kOutput);
    cb_push_back(kOutput, 1);
    cb_pop_front(kSums, 1);
    cb_pop_front(kSumTables, 1);
    return true;
}

template <class Args, class Work>
KM_INLINE void for_share(const km::Compute& compute, const km_command_t& command, Work work) {
    const auto a = compute.arguments<Args>(command);
    const km::Partition share = ops::share_of(a.items, command, compute.me());
    for (uint32_t index = 0; index < share.len && work(compute, a, share.start + index);) {
        index++;
    }
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerPack) {
            for_share<PackArgs>(compute, command, pack_item);
        } else if (km::handler(command) == kHandlerSum) {
            for_share<SumArgs>(compute, command, sum_item);
        }
    });
}
