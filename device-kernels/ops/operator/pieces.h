// Where an item is in DRAM. For the reader and the writer.
#pragma once

#include "shape.h"

/// Calls `move(NoC address, L1 address, bytes)` for each piece of an item that is at `l1`.
template <class Tensor, class Move>
void for_pieces(const Shape& shape, const Tensor& tensor, const uint32_t (&corner)[2],
                uint32_t rows, const Item& item, uint32_t l1, Move move) {
    if (shape.panels) {
        const uint32_t panel = item.first / kPanelBytes, within = item.first % kPanelBytes;
        move(tensor.get_noc_addr(panel, within * rows), l1, item.bytes * rows);
        return;
    }
    const uint32_t offset = corner[1] + item.first, bytes = item.bytes;
    const uint32_t end = corner[0] + rows, pitch = shape.item_bytes;
    for (uint32_t row = corner[0]; row < end; row++, l1 += pitch) {
        move(tensor.get_noc_addr(row, offset), l1, bytes);
    }
}
