#include "api/debug/dprint.h"
#include "handlers.h"

static uint32_t calls = 0;

static bool copy(const km::Writer& writer, const km_command_t& command) {
    const km::Partition share =
        km::partition(command.a2, writer.me() - km::first(command), km::count(command));
    for (uint32_t page = 0; page < share.len; page++) {
        if (!writer.wait_front(0, 1)) {
            return false;
        }
        noc_async_write_page(share.start + page,
                             TensorAccessor(TensorAccessorArgs<0>(), command.a1), get_read_ptr(0));
        noc_async_write_barrier();
        cb_pop_front(0, 1);
    }
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& c) {
        switch (km::handler(c)) {
            case kHandlerEcho: {
                const uint32_t words[] = {c.a0, c.a1, c.a2, c.a3, c.a4,
                                          c.a5, c.a6, c.a7, c.a8, c.a9};
                writer.result(words[c.a0]);
                break;
            }
            case kHandlerWork:
                writer.result(km::wall());
                for (volatile uint32_t turn = 0; turn < c.a0; turn = turn + 1) {
                }
                break;
            case kHandlerCopy:
                return copy(writer, c);
            case kHandlerWho:
                writer.result(writer.me() + 1000 * writer.arg(0));
                break;
            case kHandlerCalls:
                writer.result(++calls);
                break;
            case kHandlerStore:
                *reinterpret_cast<volatile tt_l1_ptr uint32_t*>(c.a0) = writer.me() * writer.me();
                break;
            case kHandlerHeld:
                if (!writer.wait_front(0, 1)) {
                    return false;
                }
                writer.result(*km::l1(get_read_ptr(0)));
                cb_pop_front(0, 1);
                break;
            case kHandlerPrint:
                DPRINT("{} {:#06x} {:>6.2f} {:<3}|{{}} {1} {}{}\n", -7, 255u, 1.5f, "a", true);
                DPRINT << "old " << HEX() << 255 << ' ' << BF16(0x3FC0) << ENDL();
                break;
        }
        return true;
    });
}
