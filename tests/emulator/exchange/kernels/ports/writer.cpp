#include "handlers.h"
#include "komorebi/device/tensors/km_ask.hpp"

bool sum(km::Writer& writer, const km_command_t& command) {
    const km::Group group = digit(command, writer.me());
    if (group.rank > 0) {
        return km::reduce_emit(writer, command, kTheirs, group, command.a3, kTotal, 1);
    } else if (!km::reduce_result(writer, kTotal, 1)) {
        return false;
    }
    km::write_pages(writer, command, km::Tensor<0>(command.a2), writer.me() - km::first(command), 1,
                    get_read_ptr(kTotal));
    noc_async_write_barrier();
    cb_pop_front(kTotal, 1);
    return true;
}

bool take_words(km::Writer& writer, const km_command_t& command) {
    uint32_t total = 0;
    for (uint32_t round = 0; round < command.a1; round++) {
        if (!writer.wait_front(kWords.cb, kWords.pages, km::kBehindPort)) {
            return false;
        }
        spin(command.a3);
        for (uint32_t slot = 0; slot + 1 < km::count(command); slot++) {
            total += *km::l1(get_read_ptr(kWords.cb) + slot * kWordBytes);
        }
        cb_pop_front(kWords.cb, kWords.pages);
        for (uint32_t rank = 1; command.a5 && rank < km::count(command); rank++) {
            if (!km::emit(writer, command, kAnswer, kWord, 0, writer.me() + rank, kAnswerPort, 0)) {
                return false;
            }
        }
    }
    writer.result(total);
    return true;
}

bool send(km::Writer& writer, const km_command_t& command) {
    const uint32_t rank = writer.me() - km::first(command);
    if (rank == 0) {
        return command.a6 || take_words(writer, command);
    }
    const uint32_t slot = command.a2 == kOwnSlot ? rank - 1 : command.a2;
    for (uint32_t round = 0; round < command.a0; round++) {
        if (!km::emit(writer, command, kWords, kWord, 1, km::first(command), kWordPort, slot)) {
            return false;
        }
    }
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        return km::handler(command) == kHandlerSum
                   ? sum(writer, command)
                   : km::handler(command) != kHandlerSend || send(writer, command);
    });
}
