#pragma once

#include "../spin.h"
#include "komorebi/device/movement/km_port.hpp"

// Shares a1 tiles of a0 over the cores, and reduces by form a3 over the digit with stride a4 and
// radix a5. Each root writes its total to a2, at its rank in the command.
constexpr uint32_t kHandlerSum = 1;
// In each of a0 rounds, the other ranks send a word to the leader, which takes a1 rounds and
// returns their sum. a2: the slot, or kOwnSlot. a3 and a4: turns that the leader and the senders
// spin in each round. a5: senders wait for the leader's answer. a6: compute takes the words.
constexpr uint32_t kHandlerSend = 2;
// The reader gives up on a wait of its own.
constexpr uint32_t kHandlerOwnWait = 3;

constexpr uint32_t kOwnSlot = 99;

constexpr uint32_t kMine = 0, kWord = 3, kTotal = 16;
constexpr km::Arrival kTheirs = {1, 119};
constexpr km::Arrival kWords = {4, 20};
constexpr km::Arrival kAnswer = {5, 1};
constexpr uint32_t kWordPort = 2, kAnswerPort = 7;
constexpr uint32_t kWordBytes = 16;

inline km::Partition share(const km_command_t& command, uint32_t me) {
    return km::partition(command.a1, me - km::first(command), km::count(command));
}

inline km::Group digit(const km_command_t& command, uint32_t me) {
    return km::digit_group(command, me, command.a4, command.a5);
}
