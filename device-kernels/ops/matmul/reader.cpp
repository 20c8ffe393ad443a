// For each panel, reads its items of A and B, the other ranks' sums, and the old C or the bias.
#include "fetch.hpp"

/// The bias is one row of whole tiles, whose rows are all the same. So a short tile of it is the
/// end of the first face and the start of the second.
static void read_addend(const ProgramArgs& p, uint32_t tensor, uint32_t page, uint32_t to) {
    constexpr uint32_t kBiasTileBytes = 4096;
    const uint32_t bytes = p.addend.bytes;
    const uint32_t offset = p.height < 32 ? kBiasTileBytes / 4 - bytes / 2 : 0;
    const auto pages = ops::pages_at(tensor, p.adds_bias ? kBiasTileBytes : bytes);
    noc_async_read(p.adds_bias ? pages.get_noc_addr(page % p.n, offset) : pages.get_noc_addr(page),
                   to, bytes);
}

static bool fetch_addend(const km::Reader& reader, const ProgramArgs& p, uint32_t tensor,
                         const Panel& panel, const Block& block) {
    if (!reader.reserve(kAddend, p.block_pages())) {
        return false;
    }
    const uint32_t item = get_write_ptr(kAddend), bytes = p.addend.bytes;
    for (uint32_t row = 0; row < block.rows; row++) {
        for (uint32_t column = 0; column < block.columns; column++) {
            read_addend(p, tensor, p.page(panel, block.row + row, block.column + column),
                        item + (row * block.columns + column) * bytes);
        }
    }
    noc_async_read_barrier();
    if (panel.columns.start + block.column + block.columns == p.n) {
        for (uint32_t row = 1; row <= block.rows; row++) {
            ops::clear_padding(item + (row * block.columns - 1) * bytes, bytes, p.addend.bits,
                               p.height, 32, p.last_n);
        }
    }
    cb_push_back(kAddend, p.block_pages());
    return true;
}

void kernel_main() {
    km::Reader reader;
    const ProgramArgs p(reader);
    Fetcher fetcher(reader, p, false);
    reader.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerMatmul) {
            return;
        } else if (!p.has_all_cores(command)) {
            const km::Wait wait{km::kWhereEmit, p.cores - 1, km::count(command)};
            reader.give_up(km::kGaveBadItem, wait, km::kCauseNoCore);
            return;
        }
        const Operands operands(command);
        p.for_panels(command, reader.me(), [&](const Panel& panel) {
            if (!fetcher.fetch(operands, panel) ||
                (p.split > 1 && !km::reduce_arrive(reader, command, p.arrivals(), panel.ranks,
                                                   km::kReduceOwner))) {
                return false;
            }
            return !p.adds || panel.ranks.rank > 0 || p.for_blocks(panel, [&](const Block& block) {
                return fetch_addend(reader, p, operands.addend, panel, block);
            });
        });
    });
}
