// Options and endpoints of `Noc`.
#include "api/core_local_mem.h"
#include "api/dataflow/circular_buffer.h"
#include "api/dataflow/endpoints.h"
#include "either.h"

constexpr auto kPlain = NocOptions::DEFAULT, kWithId = NocOptions::TXN_ID;

// clang-format off
void kernel_main() {
    const Noc noc;
    const CircularBuffer page(0);
    const CoreLocalMem<uint32_t> word(page.get_write_ptr());
    const UnicastEndpoint core;
    EITHER((noc.async_write_multicast(word, page, 16, 1, {}, {})), (noc.async_write_multicast(page, word, 16, 1, {}, {})))
    EITHER((noc.async_write_multicast<kPlain>(page, page, 16, 1, {}, {})), (noc.async_write_multicast<kWithId>(page, page, 16, 1, {}, {})))
    EITHER((noc.async_read_with_state<kWithId, 16>(core, page, 16, {}, {})), (noc.async_read_with_state<kWithId>(core, page, 16, {}, {})))
    EITHER((noc.async_writes_flushed<kWithId>()), (noc.async_writes_flushed<kWithId | NocOptions::POSTED>()))
    EITHER((CoreLocalMem<char, uint32_t>(uint32_t{64}).get_address()), (CoreLocalMem<char, int32_t>(64).get_address()))
}
// clang-format on
