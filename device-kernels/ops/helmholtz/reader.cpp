// Reads the tables, and then each item of U with its factors.
#include "common/fields.hpp"
#include "handlers.h"

static bool fetch(const km::Reader& reader, const HelmholtzArgs& h, const ops::Item& item) {
    if (!reader.reserve(kInput, 1) || !reader.reserve(kFactors, 6) ||
        (h.has_mass && !reader.reserve(kMass, 1))) {
        return false;
    }
    ops::start_read(h.u, item, kInput);
    for (uint32_t factor = 0; factor < 6; factor++) {
        ops::start_read(h.g[factor], item, kFactors, factor);
    }
    if (h.has_mass) {
        ops::start_read(h.mass, item, kMass);
    }
    noc_async_read_barrier();
    if (h.has_mass) {
        cb_push_back(kMass, 1);
    }
    cb_push_back(kFactors, 6);
    cb_push_back(kInput, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerHelmholtz) {
            return;
        }
        const auto h = reader.arguments<HelmholtzArgs>(command);
        const km::Partition share = ops::share_of(h.items, command, reader.me());
        bool ok = ops::fetch_page(reader, h.tables, 0, kTables);
        for (uint32_t index = 0; ok && index < share.len; index++) {
            ok = fetch(reader, h, ops::Item(h.u, share.start + index, h.item_bytes));
        }
    });
}
