// For each panel, reads the writer's share of A and B. Then writes C, or sends the partial sums.
#include "fetch.hpp"

static bool write_block(const km::Writer& writer, const ProgramArgs& p, uint32_t tensor,
                        const Panel& panel, const Block block) {
    if (!writer.wait_front(kOutput, p.block_pages(), km::kBehindPort)) {
        return false;
    }
    const uint32_t bytes = p.output.bytes;
    const auto c = ops::pages_at(tensor, bytes);
    uint32_t from = get_read_ptr(kOutput);
    for (uint32_t row = 0; row < block.rows; row++) {
        const uint32_t first = p.page(panel, block.row + row, block.column);
        for (uint32_t column = 0; column < block.columns; column++, from += bytes) {
            noc_async_write(from, c.get_noc_addr(first + column), bytes);
        }
    }
    noc_async_writes_flushed();
    cb_pop_front(kOutput, p.block_pages());
    return true;
}

void kernel_main() {
    km::Writer writer;
    const ProgramArgs p(writer);
    Fetcher fetcher(writer, p, true);
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return true;
        }
        const Operands operands(command);
        return p.for_panels(command, writer.me(), [&](const Panel& panel) {
            if (p.writer_reads_left && !fetcher.fetch(operands, panel)) {
                return false;
            } else if (panel.ranks.rank > 0) {
                return km::reduce_emit(writer, command, p.arrivals(), panel.ranks, km::kReduceOwner,
                                       kSums, p.panel_pages());
            }
            return p.for_blocks(panel, [&](const Block& block) {
                return write_block(writer, p, operands.c, panel, block);
            });
        });
    });
}
