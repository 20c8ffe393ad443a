#include <stdlib.h>

#include "handlers.h"

// clang-format off
__attribute__((noinline)) static uint32_t down(uint32_t n) { return n == 0 ? 0 : down(n - 1) * 3 ^ n; }  // bug: recurse
__attribute__((noinline)) static uint32_t huge(uint32_t n) { volatile char all[1 << 20]; return all[n] = 1, all[n]; }  // bug: huge_frame
// clang-format on

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        const uintptr_t a1 = command.a1;
        switch (bug(command, writer.me())) {
            case kHandlerNull:
                *reinterpret_cast<uint32_t*>(a1) = 1;  // bug: null
                break;
            case kHandlerWild:
                *reinterpret_cast<uint32_t*>(a1 + (uintptr_t{1} << 40)) = 2;  // bug: wild
                break;
            case kHandlerPastL1:
                km::l1(0x100000)[0x20000] = 3;  // bug: past_l1
                break;
            case kHandlerDivide:
                writer.result(command.a0 / command.a1);  // bug: divide
                break;
            case kHandlerExit:
                exit(0);  // bug: exit
            case kHandlerAssert:
                ASSERT(a1 == 1);  // bug: assert
                break;
            case kHandlerRecurse:
                writer.result(down(a1 - 1));
                break;
            case kHandlerHugeFrame:
                writer.result(huge(a1));
                break;
            // clang-format off
            case kHandlerLoop:
                for (volatile uint32_t turn = 0; turn != 1; turn = turn + 2) {}  // bug: loop
                break;
            case kHandlerSpin:
                while (*reinterpret_cast<volatile uint32_t*>(get_semaphore(0)) == 0) {}  // bug: spin
                break;
            // clang-format on
            case kHandlerNoPush:
                return writer.wait_front(0, 1);  // bug: no_push
            case kHandlerDecline:
                return false;
            case kHandlerPastTensor: {
                const auto tensor = TensorAccessor(TensorAccessorArgs<0>(), command.a2);
                noc_async_write_page(1, tensor, get_read_ptr(0));  // bug: past_tensor
                break;
            }
        }
        return true;
    });
}
