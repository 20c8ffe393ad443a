// Reads items of A and B into L1. The reader and the writer can share this work.
#pragma once

#include "common/padding.hpp"
#include "common/pages.hpp"
#include "handlers.h"
#include "multicast.hpp"

/// Tiles of a matrix that go into an item, whose rows are `pitch` tiles apart.
struct Window {
    uint32_t first;                  // a page
    uint32_t row_step, column_step;  // in pages
    uint32_t rows, columns, pitch;
};

/// Starts reading a window's tiles to the L1 address `item`.
inline void read_tiles(uint32_t tensor, uint32_t bytes, const Window window, uint32_t item) {
    const auto matrix = ops::pages_at(tensor, bytes);
    for (uint32_t row = 0; row < window.rows; row++) {
        for (uint32_t column = 0; column < window.columns; column++) {
            const uint32_t page =
                window.first + row * window.row_step + column * window.column_step;
            noc_async_read(matrix.get_noc_addr(page), item + (row * window.pitch + column) * bytes,
                           bytes);
        }
    }
}

/// One mover's share of the reading.
class Fetcher {
public:
    /// On a lattice the reader shares B down its column, and the writer A along its row: DRAM is
    /// quickest for a row of cores on NoC 0 and for a column on NoC 1.
    Fetcher(const km::Core& core, const ProgramArgs& program, bool is_writer)
        : core_(core), p_(program), is_writer_(is_writer) {
        const km_args_t& args = core.args();
        // A program that was moved off a rectangle still works, with each core reading for itself.
        if (program.lattice_rows == 0 || program.lattice_pitch != args.columns ||
            args.base % args.columns + program.lattice_columns > args.columns) {
            return;
        }
        const uint32_t y = core.me() / args.columns, x = core.me() % args.columns;
        if (y < program.lattice_rows && x < program.lattice_columns) {
            const km::Group row{core.me() - x, 1, program.lattice_columns, x};
            const km::Group column{x, args.columns, program.lattice_rows, y};
            multicast_ = Multicast(core, is_writer ? row : column, is_writer);
        }
    }

    /// Fetches this mover's items for all steps of a panel. Returns false if a wait gave up.
    bool fetch(const Operands& operands, const Panel& panel) {
        const bool left = panel.loads_left && is_writer_ == (p_.writer_reads_left != 0);
        const uint32_t step = p_.step, left_pages = p_.rows * step, right_pages = step * p_.columns;
        const uint32_t own = is_writer_ ? kWriterRight : kRight, end = panel.k.start + panel.k.len;
        for (uint32_t k = panel.k.start, step_index = 0; k < end; k += step, step_index++) {
            const bool right = p_.right_buffer(step_index) == own;
            const uint32_t depth = smaller(step, end - k);
            if ((left && !core_.reserve(kLeft, left_pages)) ||
                (right && !core_.reserve(own, right_pages))) {
                return false;
            }
            if ((left || right) && multicast_.reads()) {
                read(operands, panel, {k, depth}, left, right ? own : kLeft);
            }
            if (left) {
                if (!multicast_.share(core_, kLeft, left_pages,
                                      panel.rows.len * step * p_.left.bytes)) {
                    return false;
                }
                cb_push_back(kLeft, left_pages);
            }
            if (right) {
                if (!multicast_.share(core_, own, right_pages,
                                      depth * p_.columns * p_.right.bytes)) {
                    return false;
                }
                cb_push_back(own, right_pages);
            }
        }
        return true;
    }

private:
    /// Reads a step of A if `left`, and of B unless `right_cb` is kLeft.
    void read(const Operands& operands, const Panel& panel, km::Partition k, bool left,
              uint32_t right_cb) const {
        const bool right = right_cb != kLeft;
        const uint32_t left_item = left ? get_write_ptr(kLeft) : 0;
        const uint32_t right_item = right ? get_write_ptr(right_cb) : 0;
        if (left) {
            const uint32_t down = p_.transposes_left ? 1 : p_.k;
            const uint32_t along = p_.transposes_left ? p_.m : 1;
            const uint32_t first =
                panel.batch * operands.a_batch + panel.rows.start * down + k.start * along;
            read_tiles(operands.a, p_.left.bytes,
                       {first, down, along, panel.rows.len, k.len, p_.step}, left_item);
        }
        if (right && p_.strip != 0) {
            read_strips(operands.b, panel.columns, k, right_item);
        } else if (right) {
            const uint32_t down = p_.transposes_right ? 1 : p_.n;
            const uint32_t along = p_.transposes_right ? p_.k : 1;
            const uint32_t first =
                panel.batch * operands.b_batch + k.start * down + panel.columns.start * along;
            read_tiles(operands.b, p_.right.bytes,
                       {first, down, along, k.len, panel.columns.len, p_.columns}, right_item);
        }
        noc_async_read_barrier();
        const uint32_t last_k = k.start + k.len == p_.k ? p_.last_k : 32;
        if (left && last_k < 32) {
            clear_left(panel, k.len, last_k, left_item);
        }
        if (right && p_.strip == 0 && (last_k < 32 || p_.last_n < 32)) {
            clear_right(panel, k.len, last_k, right_item);
        }
    }

    /// A packed B has, for each strip of columns, a page for each k.
    void read_strips(uint32_t tensor, km::Partition columns, km::Partition k, uint32_t item) const {
        const uint32_t strip = p_.strip, bytes = p_.right.bytes, pitch = p_.columns * bytes;
        const auto packed = ops::pages_at(tensor, strip * bytes);
        for (uint32_t done = 0; done < columns.len;) {
            const uint32_t column = columns.start + done, offset = column % strip * bytes;
            const uint32_t run =
                p_.by_tile ? 1 : smaller(strip - column % strip, columns.len - done);
            const uint32_t first = column / strip * p_.k + k.start;
            for (uint32_t row = 0; row < k.len; row++) {
                noc_async_read(packed.get_noc_addr(first + row, offset),
                               item + row * pitch + done * bytes, run * bytes);
            }
            done += run;
        }
    }

    static void clear(uint32_t tile, Tiles tiles, uint32_t height, bool transposed, uint32_t rows,
                      uint32_t columns) {
        ops::clear_padding(tile, tiles.bytes, tiles.bits, height, transposed ? columns : rows,
                           transposed ? rows : columns);
    }

    void clear_left(const Panel& panel, uint32_t depth, uint32_t last_k, uint32_t item) const {
        for (uint32_t row = 0; row < panel.rows.len; row++) {
            const uint32_t tile = item + (row * p_.step + depth - 1) * p_.left.bytes;
            clear(tile, p_.left, p_.height, p_.transposes_left, 32, last_k);
        }
    }

    void clear_right(const Panel& panel, uint32_t depth, uint32_t last_k, uint32_t item) const {
        for (uint32_t row = 0; row < depth; row++) {
            for (uint32_t column = 0; column < panel.columns.len; column++) {
                const uint32_t tile = item + (row * p_.columns + column) * p_.right.bytes;
                clear(tile, p_.right, 32, p_.transposes_right, row + 1 == depth ? last_k : 32,
                      panel.columns.start + column + 1 == p_.n ? p_.last_n : 32);
            }
        }
    }

    const km::Core& core_;
    const ProgramArgs& p_;
    bool is_writer_;
    Multicast multicast_;
};
