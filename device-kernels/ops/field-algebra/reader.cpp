// Reads a command's scalars, and then each item of its fields.
#include "sums.hpp"

static bool fetch_scalars(const km::Reader& reader, const km::In* scalars, const bool* has,
                          uint32_t count, uint32_t cb) {
    if (!reader.reserve(cb, 1)) {
        return false;
    }
    for (uint32_t index = 0; index < count; index++) {
        if (has[index]) {
            noc_async_read_page(0, scalars[index], get_write_ptr(cb) + index * kScalarBytes);
        }
    }
    noc_async_read_barrier();
    cb_push_back(cb, 1);
    return true;
}

template <class Args>
static bool fetch_items(const km::Reader& reader, const Args& a, km::Partition share) {
    for (uint32_t index = 0; index < share.len; index++) {
        const ops::Item item(a.fields[0], share.start + index, a.item_bytes);
        for (uint32_t field = 0; field < 3; field++) {
            if (a.has_field[field]) {
                if (!reader.reserve(kFields + field, 1)) {
                    return false;
                }
                ops::start_read(a.fields[field], item, kFields + field);
            }
        }
        noc_async_read_barrier();
        for (uint32_t field = 0; field < 3; field++) {
            if (a.has_field[field]) {
                cb_push_back(kFields + field, 1);
            }
        }
    }
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerCombine) {
            const auto c = reader.arguments<CombineArgs>(command);
            if (fetch_scalars(reader, c.scalars, c.has_scalar, 4, kScalars)) {
                fetch_items(reader, c, ops::share_of(c.items, command, reader.me()));
            }
        } else if (km::handler(command) == kHandlerDot) {
            const auto d = reader.arguments<DotArgs>(command);
            if (fetch_items(reader, d, items_of(d, command, reader.me()))) {
                km::reduce_arrive(reader, command, arrivals_of(command),
                                  km::group_of(command, reader.me()), km::kReduceOwner);
            }
        } else if (km::handler(command) == kHandlerAssign && reader.me() == km::first(command)) {
            const auto a = reader.arguments<AssignArgs>(command);
            fetch_scalars(reader, a.scalars, a.has_scalar, 2, kAssigned);
        }
    });
}
