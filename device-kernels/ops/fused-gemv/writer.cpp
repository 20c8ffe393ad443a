// Reads X, the addends and its share of the weights, and writes Y. It writes a block only after it
// has read for the next one, so that compute does not wait for it.
#include "common/padding.hpp"
#include "walk.hpp"

__attribute__((noinline)) static bool fetch_piece(const km::Writer& writer, const FusedGemvArgs& p,
                                                  km::Partition piece) {
    if (!writer.reserve(kX, p.piece_pages)) {
        return false;
    }
    const uint32_t item = get_write_ptr(kX), bytes = p.x.page_size;
    for (uint32_t way = 0; way < ops::smaller(kWays, piece.len); way++) {
        const uint32_t first = piece.start + way, pages = (piece.len - way + kWays - 1) / kWays;
        const uint32_t to = item + page_in_piece(way, piece.len) * bytes;
        if (NUM_DRAM_BANKS == kWays && p.x.run == 0) {
            noc_async_read(p.x.get_noc_addr(first), to, pages * bytes);
        } else {
            ops::read_pages(p.x, first, pages, to, kWays);
        }
    }
    noc_async_read_barrier();
    if (piece.start + piece.len == p.k) {
        const uint32_t last = item + page_in_piece(piece.len - 1, piece.len) * bytes;
        ops::clear_padding(last, bytes, 16, p.height, 32, p.last_k);
    }
    cb_push_back(kX, p.piece_pages);
    return true;
}

/// A bias is one row of whole tiles, whose rows are all the same. So a short tile of it is the end
/// of the first face and the start of the second.
static void read_bias(const FusedGemvArgs& p, const km::In& bias, const Block& block,
                      uint32_t page) {
    const uint32_t stored = bias.page_size, bytes = stored / 32 * p.height;
    const uint32_t offset = stored > bytes ? stored / 4 - bytes / 2 : 0;
    const uint32_t to = get_write_ptr(kAddend) + page * bytes;
    for (uint32_t column = 0; column < block.columns; column++) {
        noc_async_read(bias.get_noc_addr(block.column + column, offset), to + column * bytes,
                       bytes);
    }
}

static bool fetch_addends(const km::Writer& writer, const FusedGemvArgs& p, const Block& block) {
    if (p.adds_bias) {
        if (!writer.reserve(kAddend, p.block_pages)) {
            return false;
        }
        read_bias(p, p.bias, block, 0);
        if (p.gates) {
            read_bias(p, p.gate_bias, block, block.columns);
        }
        noc_async_read_barrier();
        cb_push_back(kAddend, p.block_pages);
    }
    if (p.adds_residual) {
        const uint32_t cb = residual_buffer(p);
        if (!writer.reserve(cb, p.block_pages)) {
            return false;
        }
        ops::read_pages(p.residual, block.column, block.columns, get_write_ptr(cb));
        noc_async_read_barrier();
        cb_push_back(cb, p.block_pages);
    }
    return true;
}

__attribute__((noinline)) static bool write_item(const km::Writer& writer, const FusedGemvArgs& p,
                                                 const Block& block, uint32_t cb,
                                                 const km::Out& y) {
    if (!writer.wait_front(cb, p.block_pages)) {
        return false;
    }
    ops::write_pages(get_read_ptr(cb), y, block.column, block.columns);
    noc_async_writes_flushed();
    cb_pop_front(cb, p.block_pages);
    return true;
}

static bool write_block(const km::Writer& writer, const FusedGemvArgs& p, const Block& block) {
    return (!p.writes_y || write_item(writer, p, block, kY, p.y)) &&
           (!p.writes_wide_y || write_item(writer, p, block, kWideY, p.wide_y));
}

static bool serve(const km::Writer& writer, const FusedGemvArgs& p, Walk& walk) {
    const auto fetch_x = [&](km::Partition piece) { return fetch_piece(writer, p, piece); };
    if ((p.norms || walk.keeps_x()) && !walk.for_pieces(fetch_x)) {
        return false;
    }
    Block unwritten{};
    const bool read = walk.for_blocks([&](const Block& block) {
        const auto fetch = [&](const Step& step) {
            return (!step.takes_piece || fetch_x(step.piece)) &&
                   (step.cb != kWriterWeights || fetch_step(writer, p, block, step));
        };
        const Block earlier = unwritten;
        unwritten = block;
        return walk.for_steps(block, fetch) &&
               (earlier.columns == 0 || write_block(writer, p, earlier)) &&
               fetch_addends(writer, p, block);
    });
    return read && write_block(writer, p, unwritten);
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerFusedGemv) {
            return true;
        }
        const auto p = writer.arguments<FusedGemvArgs>(command);
        Walk walk(p, command, writer.me());
        return walk.is_idle() || serve(writer, p, walk);
    });
}
