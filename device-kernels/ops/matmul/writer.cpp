// For each panel, reads the writer's share of A and B. Then writes C, or sends the partial sums.
#include "fetch.hpp"

static bool write_block(const km::Writer& writer, const MatmulArgs& p, const Panel& panel,
                        const Block block) {
    if (!writer.wait_front(kOutput, p.block_pages, km::kBehindPort)) {
        return false;
    }
    const uint32_t bytes = p.c.page_size;
    uint32_t from = get_read_ptr(kOutput);
    for (uint32_t row = 0; row < block.rows; row++) {
        const uint32_t first = page_of(p, panel, block.row + row, block.column);
        for (uint32_t column = 0; column < block.columns; column++, from += bytes) {
            noc_async_write(from, p.c.get_noc_addr(first + column), bytes);
        }
    }
    noc_async_writes_flushed();
    cb_pop_front(kOutput, p.block_pages);
    return true;
}

/// Sends only the part of the item that a panel uses.
static bool send_sums(const km::Writer& writer, const MatmulArgs& p, const km_command_t& command,
                      const Panel& panel) {
    const uint32_t used = p.rows * p.columns, rest = p.panel_pages - used;
    if (!km::reduce_emit(writer, command, arrivals_of(p), panel.ranks, km::kReduceOwner, kSentSums,
                         used)) {
        return false;
    } else if (rest > 0) {
        cb_wait_front(kSentSums, rest);
        cb_pop_front(kSentSums, rest);
    }
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        auto p = writer.arguments<MatmulArgs>(command);
        if (!fit_to_group(p, command)) {
            return false;
        }
        const Fetcher fetcher(writer, p, command, true);
        return for_panels(p, command, writer.me(), [&](const Panel& panel) {
            if (p.writer_reads_left && !fetcher.fetch(panel)) {
                return false;
            } else if (panel.ranks.rank > 0) {
                return send_sums(writer, p, command, panel);
            }
            return for_blocks(
                p, panel, [&](const Block& block) { return write_block(writer, p, panel, block); });
        });
    });
}
