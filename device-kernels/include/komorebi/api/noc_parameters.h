// A Blackhole's alignments, and the zeros that its firmware keeps in each L1.
#pragma once

#define NOC_L1_READ_ALIGNMENT_BYTES 16
#define NOC_L1_WRITE_ALIGNMENT_BYTES 16
#define NOC_DRAM_READ_ALIGNMENT_BYTES 64
#define NOC_DRAM_WRITE_ALIGNMENT_BYTES 16
#define L1_ALIGNMENT 16
#define DRAM_ALIGNMENT 64
#define NOC_MAX_TRANSACTION_ID 15

#define MEM_ZEROS_BASE 0x34E0
#define MEM_ZEROS_SIZE 512
