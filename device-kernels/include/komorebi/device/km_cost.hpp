// Modelled cycles of the runtime's own code. Only the emulator counts them.
//
// The dispatcher's two are fitted to a Blackhole P150, where an empty command takes 1.7 us alone
// and 1.2 us in a pipeline. The others are estimates from the length of the code.
#pragma once

#include <stdint.h>

namespace km::cost {

constexpr uint32_t kIssue = 1100;     // the dispatcher takes a request and sends it
constexpr uint32_t kRetire = 500;     // and turns its reports into an event
constexpr uint32_t kEngineStep = 60;  // one operation of a stream, or one node of a graph
constexpr uint32_t kScan = 120;       // the reader finds a command in the ring
constexpr uint32_t kTake = 60;        // a kernel copies it
constexpr uint32_t kWait = 12;        // a wait whose condition already holds
constexpr uint32_t kReport = 60;      // the writer closes a command

constexpr uint32_t kSlotCheck = 20;        // a word of marks is looked at for overwritten slots
constexpr uint32_t kBroadcastStart = 150;  // a broadcast reads and checks its words
constexpr uint32_t kBroadcastRank = 10;    // its sender looks at one receiver's credits
constexpr uint32_t kMoveBlock = 200;  // a mover starts and ends a block (fitted: a copy in 39.6 us)

constexpr uint32_t kMailWord =
    9;  // a word of a message is copied: a load that is used, and a store
constexpr uint32_t kMailScan = 10;    // a word of counts is looked at
constexpr uint32_t kMailPost = 30;    // compute puts a message in its outbox
constexpr uint32_t kMailSend = 70;    // the writer finds its slot on the receiver
constexpr uint32_t kMailTake = 40;    // the reader there finds room for it
constexpr uint32_t kMailPacket = 60;  // compute takes a packet

}  // namespace km::cost
