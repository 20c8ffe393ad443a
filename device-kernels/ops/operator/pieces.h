// Where an item is in DRAM. For the reader and the writer.
#pragma once

#include "handlers.h"

constexpr auto kInDram = TensorAccessorArgs<0>();

/// Calls `move(NoC address, L1 address, bytes)` for each piece of an item that is at `l1`.
template <class Move>
void for_pieces(const Shape& shape, const Matrix& matrix, uint32_t rows, const Item& item,
                uint32_t l1, Move move) {
    const auto tensor = TensorAccessor(kInDram, matrix.address, matrix.page_bytes);
    if (shape.panels) {
        const uint32_t panel = item.first / kPanelBytes, within = item.first % kPanelBytes;
        move(tensor.get_noc_addr(panel, within * rows), l1, item.bytes * rows);
        return;
    }
    const uint32_t offset = matrix.first_byte + item.first, bytes = item.bytes;
    const uint32_t end = matrix.first_row + rows, pitch = shape.item_bytes;
    for (uint32_t row = matrix.first_row; row < end; row++, l1 += pitch) {
        move(tensor.get_noc_addr(row, offset), l1, bytes);
    }
}
