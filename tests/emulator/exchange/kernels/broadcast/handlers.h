#pragma once

#include "../spin.h"
#include "komorebi/device/movement/km_broadcast.hpp"

// Broadcast 0 is the reader's, into buffer 0, and broadcast 1 the writer's, into buffer 1. A
// sender's page n is tile (its core + n) % kTiles of a0. Each core writes two tiles to a1: for each
// broadcast, the sum of n + 1 times page n. a2: blocks. a3: a mistake. a4: senders reserve ahead.
constexpr uint32_t kHandlerCast = 1;

constexpr uint32_t kTiles = 131;
constexpr uint32_t kSums = 16;

enum : uint32_t { kRight, kNoPop, kNoEnd, kWrongWords, kNoReserve, kAllSend, kOneMore };

#ifndef COMPILE_FOR_TRISC

inline bool take_part(const km::Core& core, const km_command_t& command, uint32_t first_arg) {
    const auto tiles = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
    km::Broadcast line(core, command, command.a3 == kWrongWords ? 0 : first_arg);
    const uint32_t blocks = command.a2 + (command.a3 == kOneMore && !line.sender());
    uint32_t read = 0;
    for (uint32_t block = 0; block < blocks && line.ok() && line.included(); block++) {
        if (!line.sender() && command.a3 != kAllSend) {
            line.arrive(block);
            continue;
        }
        const uint32_t ahead = command.a4 ? line.window() : 1;
        for (; read < blocks && read < block + ahead && command.a3 != kNoReserve; read++) {
            const uint32_t slot = line.reserve(read);
            for (uint32_t page = 0; slot != 0 && page < line.pages(); page++) {
                noc_async_read_page((core.me() + read * line.pages() + page) % kTiles, tiles,
                                    slot + page * 2048);
            }
        }
        line.cast(block);
    }
    return line.finish();
}

#endif
