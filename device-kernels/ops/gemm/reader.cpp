// For each panel: packs the blocks of A and B for each step, and then reads what is added to it.
// Not for a Tensix: its program uses km::Vector.
#include "common/pages.hpp"
#include "handlers.h"

/// Starts to read the tiles of a block into the page at `to`. The matrix starts at page `first`.
static void read_block(const Problem& p, const Operand operand, uint32_t tensor, uint32_t first,
                       const Extent outer, const Extent k, uint32_t to) {
    const auto matrix = ops::pages_at(tensor, operand.tile_bytes);
    const uint32_t outer_bytes = operand.block.tiles.outer * p.element_bytes;
    const uint32_t k_bytes = operand.block.tiles.k * p.element_bytes;
    first += outer.first * operand.pages.outer + k.first * operand.pages.k;
    for (uint32_t line = 0; line < outer.tiles; line++) {
        for (uint32_t tile = 0; tile < k.tiles; tile++) {
            const uint32_t page = first + line * operand.pages.outer + tile * operand.pages.k;
            noc_async_read(matrix.get_noc_addr(page), to + line * outer_bytes + tile * k_bytes,
                           operand.tile_bytes);
        }
    }
}

/// The same for a packed B, whose pages are those of the buffer.
static void read_strip(const Problem& p, uint32_t tensor, const Panel& panel, const Extent k) {
    const uint32_t bytes = p.strip * p.right.tile_bytes, to = get_write_ptr(kRight);
    const uint32_t first = panel.columns.first / p.strip * p.k + k.first;
    const auto packed = ops::pages_at(tensor, bytes);
    for (uint32_t tile = 0; tile < k.tiles; tile++) {
        noc_async_read(packed.get_noc_addr(first + tile), to + tile * bytes, bytes);
    }
}

static bool fetch_step(const km::Reader& reader, const Problem& p, const Arguments& args,
                       const Panel& panel, const Extent k) {
    if (!reader.reserve(kLeft, 1) || !reader.reserve(kRight, p.right_pages())) {
        return false;
    }
    read_block(p, p.left, args.a, panel.batch * args.a_batch, panel.rows, k, get_write_ptr(kLeft));
    if (p.strip != 0) {
        read_strip(p, args.b, panel, k);
    } else {
        read_block(p, p.right, args.b, panel.batch * args.b_batch, panel.columns, k,
                   get_write_ptr(kRight));
    }
    noc_async_read_barrier();
    cb_push_back(kLeft, 1);
    cb_push_back(kRight, p.right_pages());
    return true;
}

/// The bias is one row of whole tiles, whose rows are all the same. So a short tile of it is the
/// end of the first face and the start of the second.
static bool fetch_addend(const km::Reader& reader, const Problem& p, uint32_t tensor,
                         const Panel& panel, uint32_t row) {
    if (!reader.reserve(kAddend, 1)) {
        return false;
    }
    const uint32_t bytes = p.output_tile_bytes(), to = get_write_ptr(kAddend);
    const uint32_t stored = p.adds_bias ? kTile * kTile * p.element_bytes : bytes;
    const uint32_t offset = stored > bytes ? stored / 4 - bytes / 2 : 0;
    const uint32_t first = p.adds_bias ? panel.columns.first : p.output_page(panel, row);
    const auto addend = ops::pages_at(tensor, stored);
    for (uint32_t column = 0; column < panel.columns.tiles; column++) {
        noc_async_read(addend.get_noc_addr(first + column, offset), to + column * bytes, bytes);
    }
    noc_async_read_barrier();
    cb_push_back(kAddend, 1);
    return true;
}

void kernel_main() {
    km::Reader reader;
    const Problem p(reader);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        const Arguments args(command);
        p.for_panels(command, reader.me(), [&](const Panel& panel) {
            bool ok = p.for_steps([&](Extent k) { return fetch_step(reader, p, args, panel, k); });
            for (uint32_t row = 0; ok && p.adds && row < panel.rows.tiles; row++) {
                ok = fetch_addend(reader, p, args.addend, panel, row);
            }
            return ok;
        });
    });
}
