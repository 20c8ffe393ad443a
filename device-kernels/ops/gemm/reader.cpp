// For each panel: packs the blocks of A and B for each step, and then reads what is added to it.
// Not for a Tensix: its program uses km::Vector.
#include "panels.hpp"

/// Starts to read the tiles of a block into the page at `to`. The matrix starts at page `first`.
static void read_block(const MatmulArgs& p, const km::In& matrix, const Strides pages,
                       const Strides tiles, uint32_t first, const Extent outer, const Extent k,
                       uint32_t to) {
    const uint32_t outer_bytes = tiles.outer * p.element_bytes, k_bytes = tiles.k * p.element_bytes;
    const uint32_t bytes = matrix.page_size;
    first += outer.first * pages.outer + k.first * pages.k;
    for (uint32_t line = 0; line < outer.tiles; line++) {
        for (uint32_t tile = 0; tile < k.tiles; tile++) {
            noc_async_read(matrix.get_noc_addr(first + line * pages.outer + tile * pages.k),
                           to + line * outer_bytes + tile * k_bytes, bytes);
        }
    }
}

/// The same for a packed B, each of whose pages goes to a page of the buffer.
static void read_strip(const MatmulArgs& p, const Panel& panel, const Extent k) {
    const uint32_t tile_bytes = p.b.page_size / p.strip, bytes = p.strip_panel * tile_bytes;
    const uint32_t to = get_write_ptr(kRight), pitch = km::target::buffer_page_bytes(kRight);
    const uint32_t first = panel.columns.first / p.strip * p.k + k.first;
    const uint32_t offset = panel.columns.first % p.strip * tile_bytes;
    for (uint32_t tile = 0; tile < k.tiles; tile++) {
        noc_async_read(p.b.get_noc_addr(first + tile, offset), to + tile * pitch, bytes);
    }
}

static bool fetch_step(const km::Reader& reader, const MatmulArgs& p, const Panel& panel,
                       const Extent k) {
    if (!reader.reserve(kLeft, 1) || !reader.reserve(kRight, p.right_pages)) {
        return false;
    }
    read_block(p, p.a, strides(p.left_stored), strides(p.left_tiles), panel.batch * p.a_batch,
               panel.rows, k, get_write_ptr(kLeft));
    if (p.strip != 0) {
        read_strip(p, panel, k);
    } else {
        read_block(p, p.b, strides(p.right_stored), strides(p.right_tiles), panel.batch * p.b_batch,
                   panel.columns, k, get_write_ptr(kRight));
    }
    noc_async_read_barrier();
    cb_push_back(kLeft, 1);
    cb_push_back(kRight, p.right_pages);
    return true;
}

/// The bias is one row of whole tiles, whose rows are all the same. So a short tile of it is the
/// end of the first face and the start of the second.
static bool fetch_addend(const km::Reader& reader, const MatmulArgs& p, const Panel& panel,
                         uint32_t row) {
    if (!reader.reserve(kAddend, 1)) {
        return false;
    }
    const uint32_t bytes = p.c.page_size, to = get_write_ptr(kAddend);
    const uint32_t stored = p.addend.page_size;
    const uint32_t offset = stored > bytes ? stored / 4 - bytes / 2 : 0;
    const uint32_t first = p.adds_bias ? panel.columns.first : output_page(p, panel, row);
    for (uint32_t column = 0; column < panel.columns.tiles; column++) {
        noc_async_read(p.addend.get_noc_addr(first + column, offset), to + column * bytes, bytes);
    }
    noc_async_read_barrier();
    cb_push_back(kAddend, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        const auto p = reader.arguments<MatmulArgs>(command);
        for_panels(p, command, reader.me(), [&](const Panel& panel) {
            bool ok = for_steps(p, [&](Extent k) { return fetch_step(reader, p, panel, k); });
            for (uint32_t row = 0; ok && p.adds && row < panel.rows.tiles; row++) {
                ok = fetch_addend(reader, p, panel, row);
            }
            return ok;
        });
    });
}
