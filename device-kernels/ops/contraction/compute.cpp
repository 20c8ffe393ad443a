// Contracts each item along each wanted axis. REAL_TYPE is the type of an element of U. The compile
// argument is LX if that is at most 8, and otherwise 0.
#include "handlers.h"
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
        const Contract c(command);
        const km::Partition share = c.share(command, compute.me());
        const uint32_t in_page = c.page_bytes / c.item_bytes;
        for (uint32_t item = share.start; item < share.start + share.len; item++) {
            if (!compute.wait_front(kInput, 1)) {
                return;
            }
            for (uint32_t axis = 0; axis < 3; axis++) {
                if (c.v[axis] == 0) {
                    continue;
                }
                if (!compute.reserve_back(kOutput, 1)) {
                    return;
                }
                km::bound_for(kOutput, c.v[axis], c.page_bytes, item / in_page,
                              item % in_page * c.item_bytes);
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
