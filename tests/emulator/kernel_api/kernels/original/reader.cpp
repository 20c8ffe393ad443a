// Uses the names that the original Komorebi's kernels do. It leaves its findings in a0, and a1 and
// a2 are tensors of one row each.
#include "komorebi/device/km_movement.hpp"

using First = km::Tensor<0>;
using Second = km::Tensor<First::next_compile_time_args_offset()>;

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        volatile tt_l1_ptr uint32_t* out = km::l1(command.a0);
        const uint32_t page = get_write_ptr(0);
        km::read_pages(reader, command, First(command.a1), 0, 1, page);
        out[0] = reader.flushed(km::kFlushReads, km::kStReader);
        km::write_pages(reader, command, Second(command.a2), 0, 1, page);
        out[1] = reader.flushed(km::kFlushSent, km::kStReader) &&
                 reader.flushed(km::kFlushWrites, km::kStReader);

        out[2] = 5, out[3] = ~0u - 5;
        km::add_sat(out + 2, 6), km::add_sat(out + 3, 6);
        out[4] = km::item_fits(0, page + 64, 2), out[5] = km::item_fits(0, page + 64, 3);

        const uint32_t start = km::wall();
        out[6] = reader.poll([&]() KM_LAMBDA { return km::wall() - start >= command.a3; }, 0);
        out[7] = km::wall() - start;
        out[8] = reader.poll([&]() KM_LAMBDA { return km::wall64() == 0; }, 2);
        out[9] = reader.arg(command.a4);
    });
}
