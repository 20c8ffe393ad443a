// Reads the table, and then each item of B and of the old C.
#include "pieces.h"

static bool fetch(const km::Reader& reader, const Shape& shape, const km::In& tensor,
                  const uint32_t (&corner)[2], uint32_t rows, const Item& item, uint32_t cb) {
    if (!reader.reserve(cb, shape.pages(rows))) {
        return false;
    }
    for_pieces(shape, tensor, corner, rows, item, get_write_ptr(cb),
               [](uint64_t from, uint32_t to, uint32_t bytes) { noc_async_read(from, to, bytes); });
    return true;
}

void kernel_main() {
    km::Reader reader;
    const Shape shape(reader);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerApply) {
            return;
        }
        const auto apply = reader.arguments<ApplyArgs>(command);
        if (shape.table_bytes != 0) {
            if (!reader.reserve(kTable, 1)) {
                return;
            }
            noc_async_read(apply.table.get_noc_addr(0), get_write_ptr(kTable), shape.table_bytes);
            noc_async_read_barrier();
            cb_push_back(kTable, 1);
        }
        const km::Group group = km::group_of(command, reader.me());
        for_items(group, apply.row_bytes, shape.item_bytes, [&](const Item& item) {
            if ((shape.reads_b &&
                 !fetch(reader, shape, apply.b, apply.b_corner, shape.k, item, kInput)) ||
                (shape.reads_c &&
                 !fetch(reader, shape, apply.old, apply.c_corner, shape.m, item, kOld))) {
                return false;
            }
            noc_async_read_barrier();
            if (shape.reads_b) {
                cb_push_back(kInput, shape.pages(shape.k));
            }
            if (shape.reads_c) {
                cb_push_back(kOld, shape.pages(shape.m));
            }
            return true;
        });
    });
}
