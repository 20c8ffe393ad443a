// V = D U along some axes of each element, where D is LX x LX and an element is LX x LX x LX.
//
// The work is cut into items of a few blocks, and each core takes a run of them. A block is a cube
// of 8 x 8 x 8 that holds one or more elements, or for LX above 8 one element with padded rows. An
// item is read once, and gives an item of output for each axis.
//
// The table is D's transpose: row l holds D[i % LX][l] at each i that an element's row covers.
#pragma once

#include "komorebi/device/km_worker.hpp"

constexpr uint32_t kHandlerContract = 1;

constexpr uint32_t kInput = 0;    // a page is an item of U
constexpr uint32_t kTable = 1;    // one page
constexpr uint32_t kOutput = 16;  // a page is an item of V, for one axis

/// A command's arguments.
struct Contract {
    uint32_t u, table;
    uint32_t v[3];  // for each axis, or 0 if it is not wanted
    uint32_t table_bytes, page_bytes, item_bytes, items, lx;

    explicit Contract(const km_command_t& command)
        : u(command.a0),
          table(command.a1),
          v{command.a2, command.a3, command.a4},
          table_bytes(command.a5),
          page_bytes(command.a6),
          item_bytes(command.a7),
          items(command.a8),
          lx(command.a9) {}

    km::Partition share(const km_command_t& command, uint32_t me) const {
        const km::Group group = km::group_of(command, me);
        return km::partition(items, group.rank, group.size);
    }

#ifndef COMPILE_FOR_TRISC
    /// The NoC address of an item of U or V.
    uint64_t item(uint32_t tensor, uint32_t index) const {
        const uint32_t in_page = page_bytes / item_bytes;
        return TensorAccessor(TensorAccessorArgs<0>(), tensor, page_bytes)
            .get_noc_addr(index / in_page, index % in_page * item_bytes);
    }
#endif
};
