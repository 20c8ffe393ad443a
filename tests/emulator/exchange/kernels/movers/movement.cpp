#include "handlers.h"

void kernel_main() {
    km::Movement movement;
    movement.run([&](const km_command_t& command) {
        const bool through = km::handler(command) == kHandlerThrough;
        const km::Pattern pattern = km::Pattern::of(command.a2);
        const km::Walk walk = walk_of(command);
        const km::Stream in(km::kMoveRead, TensorAccessor(TensorAccessorArgs<0>(), command.a0),
                            walk, command.a3, through ? kIn : kCopied, pattern);
        const km::Stream out(km::kMoveWrite, TensorAccessor(TensorAccessorArgs<0>(), command.a1), 0,
                             walk.blocks * command.a3 * walk.tiles_per_block, walk.tiles_per_block,
                             1, through ? kOut : kCopied, pattern);
        if (km::handler(command) == kHandlerFill) {
            return movement.move(in);
        }
        km::Moved moved;
        const bool ok = km::move(moved, movement, in, out);
#if NOC_INDEX == 1
        movement.result(moved.tiles);
#endif
        return ok;
    });
}
