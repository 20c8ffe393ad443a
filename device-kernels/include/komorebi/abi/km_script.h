// A stream or a graph as the host uploads it to the dispatcher's L1. Plain C.
//
// An upload is a header, its commands, the blocks of their typed arguments, operations, nodes,
// edges and patches, and then two words of scratch for each node. `src/engines/bytecode.rs` writes
// it.
//
// A sequence is a list of small graphs in DRAM that share their registers. The dispatcher fetches
// one at a time into the same window of L1, and runs one round of each.
#pragma once

#include <stdint.h>

#include "komorebi/abi/km_abi.h"

enum {
    KM_SCRIPT_STREAM = 0x31534D4B,  // "KMS1"
    KM_SCRIPT_GRAPH = 0x31474D4B,   // "KMG1"
    KM_NO_REGISTER = 16,
    KM_RANDOM_REGISTER = 15,
};

typedef struct km_script_t {
    uint32_t magic;
    uint32_t commands, block_bytes, operations, nodes, edges, patches;  // how many follow
    uint32_t max_steps;  // operations that a stream, or one node, may execute
    uint32_t max_rounds;
    uint32_t again;         // the register that asks for another round; with none, all are run
    uint32_t report;        // the register that the host gets after each round
    uint32_t inputs;        // a bit for each register that takes an argument of the start
    uint32_t deadline_low;  // cycles; 0 is none
    uint32_t deadline_high;
    // In a sequence: this graph's place, and their number; the graph that follows it if `again` is
    // not 0; and how many nodes come before its own.
    uint32_t part, parts, jump, first_node;
    uint32_t unused[2];
    uint32_t registers[KM_REGISTERS];
} km_script_t;

// A command is a km_command_t whose `sequence` has bit n set if argument n is the number of a
// register. These two bits say the same of the halves of its group. With KM_FLAG_BLOCK, `land1`
// counts from the first block, and `land3` is its first patch | their number << 16.
enum { KM_TASK_FIRST = 1 << 10, KM_TASK_COUNT = 1 << 11 };

// A patch puts a register into a block: its byte there | the register << 16, and this for a bool.
enum { KM_PATCH_BOOL = 1 << 20 };

enum {
    KM_OP_SET,
    KM_OP_ADD,
    KM_OP_SUB,
    KM_OP_MUL,
    KM_OP_AND,
    KM_OP_SHR,
    KM_OP_MOD,
    KM_OP_LT,
    KM_OP_GE,
    KM_OP_RAND,
    KM_OP_JMP,
    KM_OP_JLT,
    KM_OP_JEQ,
    KM_OP_JNZ,
    // Streams only.
    KM_OP_SUBMIT,
    KM_OP_WAIT,
    KM_OP_HALT,
    KM_OP_RESULT,
    KM_OP_EVENT,
    KM_OP_TIME,
    KM_OP_REGISTER = 0x80,  // added if the operand is the number of a register
};

typedef struct km_operation_t {
    uint32_t code;  // opcode | destination << 8 | source << 12 | jump target << 16
    uint32_t operand;
} km_operation_t;

typedef struct km_node_t {
    uint32_t command;                      // 1 + its index, or 0 for a node of operations
    uint32_t first_operation, operations;  // a join has none
    uint32_t first_edge, edges;            // each edge is a word: a node that waits for this one
    uint32_t predecessors;
    uint32_t skip;    // the node does nothing if this register is 0
    uint32_t result;  // the register that gets the command's result
} km_node_t;

// Why a stream or a graph ended early.
enum {
    KM_REASON_NONE = 0,
    KM_REASON_HEADER = 1,
    KM_REASON_OPCODE = 2,
    KM_REASON_JUMP = 3,
    KM_REASON_REGISTER = 4,
    KM_REASON_TEMPLATE = 5,
    KM_REASON_STEPS = 6,
    KM_REASON_MODULO = 7,
    KM_REASON_DEADLINE = 8,
    KM_REASON_CANCELLED = 10,
    KM_REASON_GROUP = 11,
    KM_REASON_NODE = 12,
    KM_REASON_EDGES = 13,
    KM_REASON_ROUNDS = 14,
};
