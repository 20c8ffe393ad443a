// Both movers bring blocks of the two factors, and take away those of the product.
#include "handlers.h"

void kernel_main() {
    km::Movement movement;
    movement.run([&](const km_command_t& command) {
        const auto stream = [&](auto direction, uint32_t address, km::BufferPair pair) {
            return km::Stream(direction, TensorAccessor(TensorAccessorArgs<0>(), address),
                              movement.me() * command.a3, command.a3, kBlock, 1, pair,
                              km::kPatternAAAB);
        };
        return movement.move(stream(km::kMoveRead, command.a0, kGates),
                             stream(km::kMoveRead, command.a1, kValues),
                             stream(km::kMoveWrite, command.a2, kProducts));
    });
}
