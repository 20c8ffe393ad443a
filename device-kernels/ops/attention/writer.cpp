// For each query block, reads its values. Then writes its result, or sends its state up the tree.
#include "share.hpp"

static bool fetch_values(const km::Writer& writer, const AttentionArgs& p, const Share& share,
                         uint32_t block) {
    return share.for_chunks(p, [&](km::Partition chunk) {
        if (!writer.reserve(kValues, p.chunk * p.width)) {
            return false;
        }
        ops::read_pages(p.values, share.page_of(p, block, chunk), chunk.len * p.width,
                        get_write_ptr(kValues));
        noc_async_read_barrier();
        cb_push_back(kValues, p.chunk * p.width);
        return true;
    });
}

/// Y has the heads side by side, so for one token each row of the block has pages of its own.
static bool write_result(const km::Writer& writer, const AttentionArgs& p, const Share& share,
                         uint32_t block) {
    if (!writer.wait_front(kY, p.width, km::kBehindPort)) {
        return false;
    }
    const uint32_t from = get_read_ptr(kY);
    if (p.batch) {
        ops::write_pages(from, p.y, block * p.width, p.width);
    } else {
        const uint32_t member = block % share.blocks_per_kv_head * 32;
        const uint32_t head = block / share.blocks_per_kv_head * p.group + member;
        for (uint32_t row = 0; row < ops::smaller(32, p.group - member); row++) {
            for (uint32_t tile = 0; tile < p.width; tile++) {
                ops::write_row(from + tile * ops::kTileBytes, 32, row, p.y,
                               (head + row) * p.width + tile, 0);
            }
        }
    }
    noc_async_writes_flushed();
    cb_pop_front(kY, p.width);
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerAttention) {
            return true;
        }
        const auto p = writer.arguments<AttentionArgs>(command);
        const Share share(p, command, writer.me());
        bool ok = ops::check_index(writer, p.position, p.positions);
        for (uint32_t done = 0; ok && done < share.blocks.len; done++) {
            const uint32_t block = share.blocks.start + done;
            ok = fetch_values(writer, p, share, block) &&
                 (share.ranks.rank == 0
                      ? write_result(writer, p, share, block)
                      : km::reduce_emit(writer, command, arrivals_of(p), share.ranks,
                                        km::kReduceTree, kSent, state_pages(p)));
        }
        return ok;
    });
}
