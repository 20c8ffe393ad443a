// A Blackhole's alignments and NoC addresses, and the zeros that its firmware keeps in each L1.
#pragma once

#define NOC_L1_READ_ALIGNMENT_BYTES 16
#define NOC_L1_WRITE_ALIGNMENT_BYTES 16
#define NOC_DRAM_READ_ALIGNMENT_BYTES 64
#define NOC_DRAM_WRITE_ALIGNMENT_BYTES 16
#define L1_ALIGNMENT 16
#define DRAM_ALIGNMENT 64
#define NOC_MAX_TRANSACTION_ID 15

#ifndef KM_CUDA
// The NoC coordinates of the first core.
#define VIRTUAL_TENSIX_START_X 1
#define VIRTUAL_TENSIX_START_Y 2
#endif

#define NOC_ADDR_LOCAL_BITS 36
#define NOC_ADDR_NODE_ID_BITS 6
#define NOC_ADDR_COORD_SHIFT NOC_ADDR_LOCAL_BITS
#define NOC_XY_ENCODING(x, y) (uint32_t(y) << NOC_ADDR_NODE_ID_BITS | uint32_t(x))
#define NOC_XY_ADDR(x, y, address) \
    (uint64_t{NOC_XY_ENCODING(x, y)} << NOC_ADDR_COORD_SHIFT | uint64_t(address))

#define MEM_ZEROS_BASE 0x34E0
#define MEM_ZEROS_SIZE 512
