// Writes each item of C.
#include "pieces.h"

void kernel_main() {
    km::Writer writer;
    const Shape shape(writer);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerApply) {
            return true;
        }
        const auto apply = writer.arguments<ApplyArgs>(command);
        const km::Group group = km::group_of(command, writer.me());
        return for_items(group, apply.row_bytes, shape.item_bytes, [&](const Item& item) {
            if (!writer.wait_front(kOutput, shape.pages(shape.m))) {
                return false;
            }
            for_pieces(shape, apply.c, apply.c_corner, shape.m, item, get_read_ptr(kOutput),
                       [](uint64_t to, uint32_t from, uint32_t bytes) {
                           noc_async_write(from, to, bytes);
                       });
            noc_async_writes_flushed();
            cb_pop_front(kOutput, shape.pages(shape.m));
            return true;
        });
    });
}
