// Modelled cycles of the runtime's own code. Only the emulator counts them.
//
// They stand for the original Komorebi's runtime on a Blackhole P150, whose dispatcher is an X280.
// `docs/timing.md` says which are fitted to its figures. The others are estimates from the length
// of the code.
#pragma once

#include <stdint.h>

namespace km::cost {

constexpr uint32_t kIssue = 800;          // the dispatcher takes a request and sends it
constexpr uint32_t kRetire = 400;         // finds that all its cores have reported
constexpr uint32_t kEvent = 380;          // then tells its owner, outside the command's time
constexpr uint32_t kEngineStep = 178;     // one operation of a stream, or one node of a graph
constexpr uint32_t kEngineRetire = 1300;  // a stream or a graph handles the end of a command
constexpr uint32_t kSwitch = 200;         // the dispatcher notes a switch, or sends what it held
constexpr uint32_t kBlock = 60;           // it sends a block of typed arguments
constexpr uint32_t kBlockWord = 3;        // a kernel copies a word of one
constexpr uint32_t kScan = 260;           // the reader finds a command in the ring
constexpr uint32_t kColdStart = 800;      // its first, with nothing in the instruction cache
constexpr uint32_t kTake = 160;           // a kernel copies it
constexpr uint32_t kWait = 12;            // a wait whose condition already holds
constexpr uint32_t kReport = 260;         // the writer closes a command

constexpr uint32_t kSlotCheck = 20;        // a word of marks is looked at for overwritten slots
constexpr uint32_t kBroadcastStart = 150;  // a broadcast reads and checks its words
constexpr uint32_t kBroadcastBlock = 180;  // its sender starts and ends a block
constexpr uint32_t kBroadcastRank = 10;    // and looks at one receiver's credits
constexpr uint32_t kMoveBlock = 150;       // a mover starts and ends a block

constexpr uint32_t kMailWord = 9;         // a word of a message is copied
constexpr uint32_t kMailScan = 10;        // a word of counts is looked at
constexpr uint32_t kMailPost = 100;       // compute puts a message in its outbox
constexpr uint32_t kMailSend = 70;        // the writer finds its slot on the receiver
constexpr uint32_t kMailReceiver = 1750;  // and turns to another receiver, or starts again
constexpr uint32_t kMailBank = 43;        // an access to a queue keeps its DRAM bank busy
constexpr uint32_t kMailTake = 40;        // the reader there finds room for it
constexpr uint32_t kMailPacket = 60;      // compute takes a packet
constexpr uint32_t kMailQuiet = 20000;    // every rank has been idle for so long before a run ends
constexpr uint32_t kMailCheck = 324;      // and its 4 words have twice been loaded, at 30 ns each

}  // namespace km::cost
