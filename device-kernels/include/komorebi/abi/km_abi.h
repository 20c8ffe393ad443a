// What the host, the dispatcher and the workers agree on. Plain C, and only 32-bit words.
//
// `src/base/abi.rs` has the same definitions, and a test compares each size, offset and value.
// A word that the NoC writes has a 16-byte chunk to itself, since only those arrive whole.
#pragma once

#include <stdint.h>

enum {
    KM_RING_SLOTS = 16,   // commands in flight, at most
    KM_QUEUE_SLOTS = 64,  // queued commands that wait for cores
    KM_HOST_SLOTS = 256,  // requests that the host has sent and not seen answered
    KM_EVENT_SLOTS = 256,
    KM_NOTE_SLOTS = 64,
    KM_ENGINES = 8,  // streams and graphs that run at once
    KM_REGISTERS = 16,
    KM_CLUSTERS = 3,          // clusters of X280 cores, which run threads
    KM_THREAD_SLOTS = 16,     // commands that one cluster may have in flight
    KM_CYCLES_PER_TICK = 27,  // a tick of the X280's 50 MHz timer
    KM_PORTS = 8,
    KM_WATCHED_SLOTS = 128,  // slots of an arrival buffer that are checked for overwrites
    KM_BROADCASTS = 2,
    KM_BROADCAST_RANKS = 16,
    KM_AFTER = 3,  // commands that one request can wait for
    KM_MOVER_ARGS = 19,
    KM_COMPUTE_ARGS = 4,
    KM_MAX_CORES = 256,
    KM_BLOCK_BYTES = 1024,  // of a command's typed arguments, at most
};

enum {
    KM_HANDLER_NOP = 0,
    KM_HANDLER_USER_MAX = 239,
    KM_HANDLER_SWITCH = 240,  // the kernels return, and their core starts the program in `hdr`
    // Starts the upload of `land2` bytes at address `land1`. For a sequence that is a window, and
    // `land3` is the address in DRAM of its graphs, each in a page of that size.
    KM_HANDLER_RUN = 251,
    KM_HANDLER_PING = 254,
    KM_HANDLER_EXIT = 255,
};

enum {
    KM_FLAG_EXCLUSIVE = 2,
    KM_FLAG_RESULT = 4,
    KM_FLAG_QUEUE = 8,
    // It has typed arguments. Until it is sent, they are the `land2` bytes at address `land1` of
    // the dispatcher's core. Then they are in its slot's block, behind each core's control block.
    KM_FLAG_BLOCK = 16,
    KM_FLAG_CANCELLED = 128,
};

// Who issued a command. Each engine and each cluster has its own number.
enum { KM_OWNER_HOST = 0, KM_OWNER_ENGINE = 1, KM_OWNER_THREAD = 16 };

// Why a thread's command was rejected.
enum { KM_REJECT_HANDLER = 1, KM_REJECT_FLAGS = 2, KM_REJECT_GROUP = 3 };

enum {
    KM_EVENT_DONE = 0,
    KM_EVENT_TIMEOUT = 1,  // a command passed its deadline, and the run has ended
    KM_EVENT_PONG = 2,
    KM_EVENT_REJECTED = 3,  // only a thread gets this
    KM_EVENT_GAVE_UP = 10,  // a kernel gave up, and the run has ended
};

// The L1 of a dynamic program, which `km_mail.hpp` lays out.
enum {
    KM_MAIL_COUNTER_BYTES = 384,
    KM_MAIL_RING = 64,  // messages in compute's outbox, and in its ring
    KM_MAIL_PAGE = 32,  // messages in a page of a queue, and at most in a packet
};

enum {
    KM_NOTE_PROGRESS = 0,
    KM_NOTE_END = 1,     // comes before the event of a start
    KM_NOTE_CANCEL = 2,  // a cancellation was seen, so the host may send the next
    KM_NOTE_THREAD = 3,  // the thread on this cluster has ended
};

// Added to the mailbox's `progress` when the run ends, so that any wait of the host returns.
enum { KM_PROGRESS_ENDED = 1 << 30 };

// A command as a handler sees it. Its group counts from the first core of its program.
typedef struct km_command_t {
    uint32_t sequence;  // from 1, in the order of dispatch
    uint32_t hdr;       // handler | flags << 8 | slot << 16 | program << 24
    uint32_t group;     // first | count << 16
    uint32_t a0;
    uint32_t land1;  // the sequence again in each chunk, to show that all have arrived
    uint32_t a1, a2, a3;
    uint32_t land2;
    uint32_t a4, a5, a6;
    uint32_t land3;
    uint32_t a7, a8, a9;
} km_command_t;

#define KM_GROUP_ALL(cores) ((uint32_t)(cores) << 16)
#define KM_LANDED(command)                                                                 \
    ((command)->land1 == (command)->sequence && (command)->land2 == (command)->sequence && \
     (command)->land3 == (command)->sequence)

typedef struct km_request_t {
    km_command_t command;
    uint32_t req;              // the sender's id for it, or 0 for none
    uint32_t after[KM_AFTER];  // earlier requests that must end first; 0 is none
} km_request_t;

// Where a command came from.
typedef struct km_origin_t {
    uint32_t req;
    uint32_t tag;  // its owner | the owner's label for it << 8
} km_origin_t;

typedef struct km_event_t {
    uint32_t req;
    uint32_t kind;
    uint32_t sequence;
    uint32_t group;       // where it ran
    uint32_t result;      // for a timeout, the late command's `hdr`
    uint32_t cycles_low;  // from dispatch to the last core's report
    uint32_t cycles_high;
    uint32_t slot;  // for a timeout, the command's slot | its owner << 8
} km_event_t;

// A notification, which answers no request. Only KM_NOTE_END uses more than the first three words.
typedef struct km_note_t {
    uint32_t req, kind, value;
    uint32_t reason, node, operation, rounds, commands;
    uint32_t registers[KM_REGISTERS];
} km_note_t;

// Room for the state of a running stream or graph.
typedef struct km_engine_t {
    uint32_t words[40];
} km_engine_t;

typedef struct km_chunk_t {
    uint32_t value;
    uint32_t unused[3];
} km_chunk_t;

// One chunk between an X280 core and another.
typedef struct km_message_t {
    uint32_t sequence;
    uint32_t words[3];
} km_message_t;

// A Tensix core's port to the X280 core that serves it.
typedef struct km_x280_port_t {
    uint32_t noc, ask_address, tell_address, unused;  // from the host; 0 if nobody serves it
    km_message_t ask, tell;                           // the last messages sent
    km_message_t answer, told;                        // the last received
} km_x280_port_t;

// A thread writes this after each command that it posts. That command's `sequence` is its handle,
// or 0 when the thread has ended.
typedef struct km_doorbell_t {
    uint32_t sent;
    uint32_t noc, answers;  // where its ring of km_message_t is
    uint32_t unused;
} km_doorbell_t;

// The words that come before a program's own arguments. Compute has only the first four.
typedef struct km_args_t {
    uint32_t control;     // the control block's address, the same on every core
    uint32_t me;          // this core, counted from `base`
    uint32_t wait_limit;  // in units of 1,024 cycles; 0 is none
    uint32_t shared;      // some core of the program has another program too
    uint32_t mailbox;     // its address on the dispatcher's core
    uint32_t dispatcher;  // that core's NoC x | y << 16
    uint32_t depth;       // ring slots in use
    uint32_t base;        // the program's first core
    uint32_t cores;       // and how many it has
    uint32_t columns;     // of the grid
    uint32_t noc_x[4];    // a byte for each column
    uint32_t noc_y[4];    // and for each row
    uint32_t program;
} km_args_t;

// What one kernel waits for, or waited for when it gave up.
typedef struct km_status_t {
    uint32_t gave;   // 0, or why it gave up. Only the first time is kept
    uint32_t wait;   // the kind of wait
    uint32_t cause;  // for an item that can never be right, what is wrong
    uint32_t a, b, c;
    uint32_t sequence;  // of the command that it took last
    uint32_t started;   // it has entered its loop
} km_status_t;

// Which slots have been written through one port.
typedef struct km_slots_t {
    uint32_t marks[KM_WATCHED_SLOTS / 4];  // a byte for each, to which a sender adds 1
    uint32_t taken[KM_WATCHED_SLOTS / 4];  // the marks as they were at the last arrive()
    uint32_t held[KM_WATCHED_SLOTS / 32];  // a bit for each slot that it handed over
    uint32_t holder;                       // 1 + its buffer, or 0 once that was popped
    uint32_t unused[3];
} km_slots_t;

typedef struct km_broadcast_t {
    km_chunk_t valid;                      // blocks that have landed
    uint32_t credits[KM_BROADCAST_RANKS];  // on the sender: slots that each rank has offered
    uint32_t spent[KM_BROADCAST_RANKS];    // and how many of them earlier broadcasts account for
    uint32_t padded_by;  // the number of the command whose padding is in the buffer, or 0
    uint32_t cb;         // that buffer
    uint32_t unused[2];
} km_broadcast_t;

// What cores that work together have told each other. A switch clears it.
typedef struct km_exchange_t {
    km_chunk_t ports[KM_PORTS];
    km_slots_t slots[KM_PORTS];
    km_broadcast_t broadcasts[KM_BROADCASTS];
    uint32_t port_taken[KM_PORTS];
    uint32_t port_user;       // the non-exclusive command that is using ports or broadcasts
    uint32_t last_port_user;  // the last such command that finished
    uint32_t overlapped;      // how many later sequences had arrived when it finished
    uint32_t routed;          // the program has a dynamic handler
    uint32_t compute_pops;    // a bit for each buffer from which compute has received a broadcast
    uint32_t unused[3];
    uint32_t move_fills[2];  // for each mover, a bit for each buffer that its streams fill
    uint32_t move_drains[2];
} km_exchange_t;

// In the L1 of each worker. The host prepares it before the launch. A block of typed arguments for
// each slot of the ring follows it.
typedef struct km_control_t {
    km_command_t ring[KM_RING_SLOTS];
    km_chunk_t stop;
    km_exchange_t exchange;
    km_x280_port_t x280;
    km_chunk_t result;             // the source of the leader's result
    uint32_t seen[KM_RING_SLOTS];  // the sequence last taken from each slot
    uint32_t block_bytes;          // of each block: a multiple of 16
    uint32_t program;              // the one that the core runs, or is switching to
    uint32_t switching;            // 1 + the slot of the switch that it has yet to report, or 0
    uint32_t unused;
    km_status_t status[3];  // reader, compute, writer
    // The reader passes each command to the other kernels. These count this core's commands.
    uint32_t offered;
    uint32_t offered_slot;
    uint32_t compute_took;
    uint32_t writer_took;
    uint32_t reader_done;
    uint32_t compute_done;
    uint32_t reported;  // the sequence last reported
    uint32_t declined;  // the first sequence for which the writer's body returned false
} km_control_t;

// In the L1 of the dispatcher's core. The host clears all that comes before `sent`.
typedef struct km_mailbox_t {
    // Written by the host, as one chunk.
    uint32_t requests_sent;
    uint32_t notes_taken;
    uint32_t abort;
    uint32_t cancel;  // the start that was cancelled last
    // Read by the host, as one chunk.
    uint32_t events_posted;
    uint32_t progress;  // 1 once the cores are ready, and 1 more with each event and note
    uint32_t notes_posted;
    uint32_t unused;
    // Written by the workers.
    km_chunk_t ready;
    km_chunk_t alarm;
    km_chunk_t reports[KM_RING_SLOTS];
    km_chunk_t results[KM_RING_SLOTS];
    // Written by threads.
    km_doorbell_t thread_doorbells[KM_CLUSTERS];
    km_command_t thread_commands[KM_CLUSTERS][KM_THREAD_SLOTS];
    // The dispatcher's own.
    km_message_t thread_answer;
    km_chunk_t one;
    km_exchange_t zeros;
    km_command_t sent[KM_RING_SLOTS];
    km_origin_t origins[KM_RING_SLOTS];  // of those, for the host's reports
    km_command_t held[KM_RING_SLOTS];    // a command that follows the switch in its slot
    km_request_t queued[KM_QUEUE_SLOTS];
    km_engine_t engines[KM_ENGINES];
    // The three rings. Uploads and the blocks of requests follow them.
    km_request_t requests[KM_HOST_SLOTS];
    km_event_t events[KM_EVENT_SLOTS];
    km_note_t notes[KM_NOTE_SLOTS];
} km_mailbox_t;
