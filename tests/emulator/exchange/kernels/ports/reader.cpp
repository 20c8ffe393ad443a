#include "handlers.h"
#include "komorebi/device/km_ask.hpp"

void sum(km::Reader& reader, const km_command_t& command) {
    const km::Partition mine = share(command, reader.me());
    for (uint32_t tile = 0; tile < mine.len; tile++) {
        if (!reader.reserve(kMine, 1)) {
            return;
        }
        km::read_pages(reader, command, km::Tensor<0>(command.a0), mine.start + tile, 1,
                       get_write_ptr(kMine));
        noc_async_read_barrier();
        cb_push_back(kMine, 1);
    }
    km::reduce_arrive(reader, command, kTheirs, digit(command, reader.me()), command.a3);
}

void send(km::Reader& reader, const km_command_t& command) {
    const uint32_t rank = reader.me() - km::first(command);
    for (uint32_t round = 0; rank == 0 && round < command.a1; round++) {
        if (!km::arrive(reader, command, kWords, kWordPort, km::count(command) - 1)) {
            return;
        }
    }
    for (uint32_t round = 0; rank > 0 && round < command.a0 && reader.reserve(kWord, 1); round++) {
        *km::l1(get_write_ptr(kWord)) = 1000 * round + rank;
        cb_push_back(kWord, 1);
        spin(command.a4);
        if (command.a5) {
            if (!km::arrive(reader, command, kAnswer, kAnswerPort, 1) ||
                !reader.wait_front(kAnswer.cb, 1)) {
                return;
            }
            cb_pop_front(kAnswer.cb, 1);
        }
    }
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerSum) {
            sum(reader, command);
        } else if (km::handler(command) == kHandlerSend) {
            send(reader, command);
        } else if (km::handler(command) == kHandlerOwnWait && reader.state()[0] == km::kGaveNone) {
            const uint32_t code = reader.poll([] { return (spin(200), false); }, 1);
            reader.gave_up(km::kStReader, code, 77, km::slot(command), command.sequence);
        }
    });
}
