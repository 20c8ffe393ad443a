// Reads items of A and B into L1. The reader and the writer can share this work.
#pragma once

#include "common/step.hpp"
#include "common/padding.hpp"
#include "multicast.hpp"
#include "panels.hpp"

/// Tiles of a matrix that go into an item, whose rows are `pitch` tiles apart.
struct Window {
    uint32_t first;                  // a page
    uint32_t row_step, column_step;  // in pages
    uint32_t rows, columns, pitch;
};

/// Starts reading a window's tiles to the L1 address `item`.
inline void read_tiles(const km::In& matrix, const Window window, uint32_t item) {
    const uint32_t bytes = matrix.page_size;
    for (uint32_t row = 0; row < window.rows; row++) {
        for (uint32_t column = 0; column < window.columns; column++) {
            const uint32_t page =
                window.first + row * window.row_step + column * window.column_step;
            noc_async_read(matrix.get_noc_addr(page), item + (row * window.pitch + column) * bytes,
                           bytes);
        }
    }
}

/// Starts reading a part of each of `count` pages to its place in an item, whose places are `pitch`
/// bytes apart.
OPS_STEP void read_along_k(const km::In& matrix, uint32_t first, uint32_t count, km::Partition part,
                           uint32_t bank_rows, uint32_t item, uint32_t pitch) {
    const bool joins = bank_rows != 0 && NUM_DRAM_BANKS == kBanks && matrix.run == 0 &&
                       part.len == matrix.page_size && pitch == part.len;
    for (uint32_t row = 0, end = joins ? smaller(count, kBanks) : count; row < end; row++) {
        const uint32_t pages = joins ? (count - row + kBanks - 1) / kBanks : 1;
        noc_async_read(matrix.get_noc_addr(first + row, part.start),
                       item + place_of(row, bank_rows) * pitch, pages * part.len);
    }
}

/// One mover's share of the reading.
class Fetcher {
public:
    /// On a lattice the reader shares B down its column, and the writer A along its row: DRAM is
    /// quickest for a row of cores on NoC 0 and for a column on NoC 1.
    Fetcher(const km::Core& core, const MatmulArgs& p, const km_command_t& command, bool is_writer)
        : core_(core),
          p_(p),
          right_bytes_(p.b.page_size / (p.strip != 0 ? p.strip : 1)),
          is_writer_(is_writer) {
        const km_args_t& args = core.args();
        const uint32_t first = km::first(command);
        // A lattice on cores that are no rectangle still works, with each core reading for itself.
        if (p.lattice_rows == 0 || p.lattice_pitch != args.columns ||
            (args.base + first) % args.columns + p.lattice_columns > args.columns) {
            return;
        }
        const uint32_t rank = core.me() - first, y = rank / args.columns, x = rank % args.columns;
        if (y < p.lattice_rows && x < p.lattice_columns) {
            const km::Group row{core.me() - x, 1, p.lattice_columns, x};
            const km::Group column{first + x, args.columns, p.lattice_rows, y};
            multicast_ = Multicast(core, is_writer ? row : column, is_writer);
        }
    }

    /// Fetches this mover's items for all steps of a panel. Returns false if a wait gave up.
    bool fetch(const Panel& panel) const {
        const bool left = panel.loads_left && is_writer_ == p_.writer_reads_left;
        if ((left && panel.rewinds_left() && !rewind(kLeft)) ||
            (!is_writer_ && panel.starts_lattice && !rewind(kRight))) {
            return false;
        }
        const uint32_t step = p_.step, left_pages = p_.left_pages, right_pages = p_.right_pages;
        const uint32_t own = is_writer_ ? kWriterRight : kRight, end = panel.k.start + panel.k.len;
        for (uint32_t k = panel.k.start, step_index = 0; k < end; k += step, step_index++) {
            const bool right = right_buffer(p_, step_index) == own;
            const uint32_t depth = smaller(step, end - k);
            if ((left && !core_.reserve(kLeft, left_pages)) ||
                (right && !core_.reserve(own, right_pages))) {
                return false;
            }
            if ((left || right) && multicast_.reads()) {
                read(panel, {k, depth}, left, right ? own : kLeft);
            }
            if (left) {
                if (!multicast_.share(core_, kLeft, left_pages,
                                      panel.rows.len * step * p_.a.page_size)) {
                    return false;
                }
                cb_push_back(kLeft, left_pages);
            }
            if (right) {
                if (!multicast_.share(core_, own, right_pages, depth * p_.columns * right_bytes_)) {
                    return false;
                }
                cb_push_back(own, right_pages);
            }
        }
        return true;
    }

private:
    /// Pushes the pages up to the buffer's end with nothing in them, and compute pops them.
    OPS_STEP bool rewind(uint32_t cb) const {
        const uint32_t rest = km::target::pages_to_end_at_back(cb) % km::target::buffer_pages(cb);
        if (rest > 0) {
            if (!core_.reserve(cb, rest)) {
                return false;
            }
            cb_push_back(cb, rest);
        }
        return true;
    }

    /// Reads a step of A if `left`, and of B unless `right_cb` is kLeft.
    void read(const Panel& panel, km::Partition k, bool left, uint32_t right_cb) const {
        const bool right = right_cb != kLeft;
        const uint32_t left_item = left ? get_write_ptr(kLeft) : 0;
        const uint32_t right_item = right ? get_write_ptr(right_cb) : 0;
        if (left) {
            const uint32_t down = p_.transposes_left ? 1 : p_.k;
            const uint32_t along = p_.transposes_left ? p_.m : 1;
            const uint32_t first =
                panel.batch * p_.a_batch + panel.rows.start * down + k.start * along;
            if (const uint32_t bytes = p_.a.page_size; p_.bank_rows != 0) {
                read_along_k(p_.a, first, k.len, {0, bytes}, p_.bank_rows, left_item, bytes);
            } else {
                read_tiles(p_.a, {first, down, along, panel.rows.len, k.len, p_.step}, left_item);
            }
        }
        if (right && p_.strip != 0) {
            read_strips(panel.columns, k, right_item);
        } else if (right) {
            const uint32_t down = p_.transposes_right ? 1 : p_.n;
            const uint32_t along = p_.transposes_right ? p_.k : 1;
            const uint32_t first =
                panel.batch * p_.b_batch + k.start * down + panel.columns.start * along;
            read_tiles(p_.b, {first, down, along, k.len, panel.columns.len, p_.columns},
                       right_item);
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
    void read_strips(km::Partition columns, km::Partition k, uint32_t item) const {
        const uint32_t strip = p_.strip, bytes = right_bytes_, pitch = p_.columns * bytes;
        const km::In& packed = p_.b;
        for (uint32_t done = 0; done < columns.len;) {
            const uint32_t column = columns.start + done, offset = column % strip * bytes;
            const uint32_t run =
                p_.by_tile ? 1 : smaller(strip - column % strip, columns.len - done);
            const uint32_t first = column / strip * p_.k + k.start;
            read_along_k(packed, first, k.len, {offset, run * bytes}, p_.bank_rows,
                         item + done * bytes, pitch);
            done += run;
        }
    }

    static void clear(uint32_t tile, uint32_t bytes, uint32_t bits, uint32_t height,
                      bool transposed, uint32_t rows, uint32_t columns) {
        ops::clear_padding(tile, bytes, bits, height, transposed ? columns : rows,
                           transposed ? rows : columns);
    }

    void clear_left(const Panel& panel, uint32_t depth, uint32_t last_k, uint32_t item) const {
        for (uint32_t row = 0; row < panel.rows.len; row++) {
            const uint32_t last = row * p_.step + place_of(depth - 1, p_.bank_rows);
            const uint32_t tile = item + last * p_.a.page_size;
            clear(tile, p_.a.page_size, p_.left_bits, p_.height, p_.transposes_left, 32, last_k);
        }
    }

    void clear_right(const Panel& panel, uint32_t depth, uint32_t last_k, uint32_t item) const {
        for (uint32_t row = 0; row < depth; row++) {
            for (uint32_t column = 0; column < panel.columns.len; column++) {
                const uint32_t tile = item + (row * p_.columns + column) * right_bytes_;
                clear(tile, right_bytes_, p_.right_bits, 32, p_.transposes_right,
                      row + 1 == depth ? last_k : 32,
                      panel.columns.start + column + 1 == p_.n ? p_.last_n : 32);
            }
        }
    }

    const km::Core& core_;
    const MatmulArgs& p_;
    uint32_t right_bytes_;  // of a tile of B
    bool is_writer_;
    Multicast multicast_;
};
