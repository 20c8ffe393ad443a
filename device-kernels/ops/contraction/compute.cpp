// Contracts each item along each wanted axis. The fourth compile argument says whether it
// accumulates.
#include "common/fields.hpp"
#include "common/rows.hpp"
#include "handlers.h"

using namespace ops;

constexpr bool kAccumulates = get_compile_time_arg_val(3) != 0;
/// The rows that are summed side by side.
constexpr uint32_t kAtOnce = kLx <= 5 ? kLx : kLx == 6 ? 3 : 4;
/// The planes of a turn. One is too little work where it is small.
constexpr uint32_t kPlanes = kLx <= 4 ? kLx : 1;

/// Rows `low` to `low + Rows` of plane `k` of an element.
template <uint32_t Axis, uint32_t Rows>
KM_INLINE void contract_rows(uint32_t k, uint32_t low, In d, In u, In before, Out v) {
    const uint32_t first = k * kPlane + low * kLx;
    const In own = u.part(first, Rows * kLx);
    Row sums[Rows];
    if constexpr (kAccumulates) {
#pragma GCC unroll 8
        for (uint32_t j = 0; j < Rows; j++) {
            sums[j] = Row::load(before.part(first, Rows * kLx), j * kLx);
        }
    }
    const In weights = d.part(Axis == 1 ? low : k, (kLx - 1) * kTableRow + (Axis == 1 ? Rows : 1));
    const In lines =
        Axis == 1 ? u.part(k * kPlane, kPlane) : u.part(low * kLx, (kLx - 1) * kPlane + Rows * kLx);
#pragma GCC unroll 12
    for (uint32_t l = 0; l < kLx; l++) {
#pragma GCC unroll 8
        for (uint32_t j = 0; j < Rows; j++) {
            if constexpr (Axis == 0) {
                sums[j] = sums[j].plus(Row::column(d, l), own[j * kLx + l]);
            } else if constexpr (Axis == 1) {
                sums[j] = sums[j].plus(Row::load(lines, l * kLx), weights[l * kTableRow + j]);
            } else {
                sums[j] =
                    sums[j].plus(Row::load(lines, l * kPlane + j * kLx), weights[l * kTableRow]);
            }
        }
    }
    const Out to = v.part(first, Rows * kLx);
#pragma GCC unroll 8
    for (uint32_t j = 0; j < Rows; j++) {
        Row::prefetch(own, j * kLx);
        sums[j].store(to, j * kLx);
    }
}

/// Fills the output's page from the input's.
template <uint32_t Axis>
static void contract(uint32_t blocks) {
    const auto body = [](uint32_t turn, In table, In u, In before, Out v) KM_LAMBDA {
        const uint32_t element = turn / (kLx / kPlanes), plane = turn % (kLx / kPlanes);
        const auto part = [&](auto item)
                              KM_LAMBDA { return item.part(start_of(element), kElement); };
        const In d = table.part(0, kTablePoints);
        constexpr uint32_t kRest = kLx % kAtOnce;
#pragma GCC unroll 4
        for (uint32_t k = plane; k < plane + kPlanes; k++) {
#pragma GCC unroll 2
            for (uint32_t low = 0; low < kLx - kRest; low += kAtOnce) {
                contract_rows<Axis, kAtOnce>(k, low, d, part(u), part(before), part(v));
            }
            if constexpr (kRest != 0) {
                // NVRTC instantiates the function even where this branch is dropped.
                contract_rows<Axis, kRest != 0 ? kRest : 1>(k, kLx - kRest, d, part(u),
                                                            part(before), part(v));
            }
        }
        if (plane == 0) {
            clear_padding(v, element);
        }
    };
    km::each(blocks * kInBlock * (kLx / kPlanes), body, km::front<Real>(kTable),
             km::front<Real>(kInput), km::front<Real>(kAccumulates ? kBefore : kInput),
             km::back<Real>(kOutput));
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract || !compute.wait_front(kTable, 1)) {
            return;
        }
        const auto c = compute.arguments<ContractArgs>(command);
        const km::Partition share = share_of(c.items, command, compute.me());
        const uint32_t blocks = c.item_bytes / (kBlock * sizeof(Real));
        for (uint32_t index = 0; index < share.len; index++) {
            if (!compute.wait_front(kInput, 1)) {
                return;
            }
            const Item item(c.u, share.start + index, c.item_bytes);
            for (uint32_t axis = 0; axis < 3; axis++) {
                if (!c.wanted[axis]) {
                    continue;
                }
                if ((kAccumulates && !compute.wait_front(kBefore, 1)) ||
                    !reserve_for(compute, kOutput, c.v[axis], item)) {
                    return;
                }
                (axis == 0 ? contract<0> : axis == 1 ? contract<1> : contract<2>)(blocks);
                cb_push_back(kOutput, 1);
                if (kAccumulates) {
                    cb_pop_front(kBefore, 1);
                }
            }
            cb_pop_front(kInput, 1);
        }
        cb_pop_front(kTable, 1);
    });
}
