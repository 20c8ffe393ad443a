// Contracts each item along each wanted axis. REAL_TYPE is the type of an element of U. The compile
// argument is LX if that is at most 8, and otherwise 0.
#include "items.hpp"
#include "komorebi/device/km_vector.hpp"

using Real = REAL_TYPE;
using In = km::Span<const Real>;
using Out = km::Span<Real>;
using Row = km::Vector<Real, 8>;

constexpr uint32_t kLx = get_compile_time_arg_val(0);

#include "cubes.h"
#include "general.h"

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerContract || !compute.wait_front(kTable, 1)) {
            return;
        }
        const auto c = compute.arguments<ContractArgs>(command);
        const km::Partition share = share_of(c, command, compute.me());
        for (uint32_t item = share.start; item < share.start + share.len; item++) {
            if (!compute.wait_front(kInput, 1)) {
                return;
            }
            const Place place = place_of(c, item);
            for (uint32_t axis = 0; axis < 3; axis++) {
                if (!c.wanted[axis]) {
                    continue;
                }
                if (!compute.reserve_back(kOutput, 1)) {
                    return;
                }
                const km::Out& v = c.v[axis];
                km::bound_for(kOutput, v.base, v.page_size, v.stored_page(place.page),
                              place.offset);
                if constexpr (kLx != 0) {
                    // NVRTC instantiates the class even where this branch is dropped.
                    Cubes<kLx != 0 ? kLx : 1>::contract(axis, c.item_bytes / sizeof(Real));
                } else {
                    contract_element(axis, c.lx);
                }
                cb_push_back(kOutput, 1);
            }
            cb_pop_front(kInput, 1);
        }
        cb_pop_front(kTable, 1);
    });
}
