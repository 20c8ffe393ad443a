// For each panel, reads its items of A and B, the other ranks' sums, and the old C or the bias.
#include "fetch.hpp"

/// The bias is one row of whole tiles, whose rows are all the same. So a short tile of it is the
/// end of the first face and the start of the second.
static bool fetch_addend(const km::Reader& reader, const MatmulArgs& p, const Panel& panel,
                         const Block block) {
    if (!reader.reserve(kAddend, p.block_pages)) {
        return false;
    }
    const uint32_t item = get_write_ptr(kAddend), stored = p.addend.page_size;
    const uint32_t bytes = p.adds_bias ? stored / 32 * p.height : stored;
    const uint32_t offset = stored > bytes ? stored / 4 - bytes / 2 : 0;
    for (uint32_t row = 0; row < block.rows; row++) {
        const uint32_t first = p.adds_bias ? panel.columns.start + block.column
                                           : page_of(p, panel, block.row + row, block.column);
        for (uint32_t column = 0; column < block.columns; column++) {
            noc_async_read(p.addend.get_noc_addr(first + column, offset),
                           item + (row * block.columns + column) * bytes, bytes);
        }
    }
    noc_async_read_barrier();
    if (panel.columns.start + block.column + block.columns == p.n) {
        for (uint32_t row = 1; row <= block.rows; row++) {
            ops::clear_padding(item + (row * block.columns - 1) * bytes, bytes, p.addend_bits,
                               p.height, 32, p.last_n);
        }
    }
    cb_push_back(kAddend, p.block_pages);
    return true;
}

void kernel_main() {
    km::Reader reader;
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        }
        auto p = reader.arguments<MatmulArgs>(command);
        const uint32_t wanted = p.batches * p.down * p.across * p.split;
        if (!fit_to_group(p, command)) {
            const km::Wait wait{km::kWhereEmit, wanted - 1, km::count(command)};
            reader.give_up(km::kGaveBadItem, wait, km::kCauseNoCore);
            return;
        }
        const Fetcher fetcher(reader, p, command, false);
        for_panels(p, command, reader.me(), [&](const Panel& panel) {
            if (!fetcher.fetch(panel) ||
                (p.split > 1 && !km::reduce_arrive(reader, command, arrivals_of(p), panel.ranks,
                                                   km::kReduceOwner))) {
                return false;
            }
            return !p.adds || panel.ranks.rank > 0 || for_blocks(p, panel, [&](const Block& block) {
                return fetch_addend(reader, p, panel, block);
            });
        });
    });
}
