// Copies a sharded tensor to three tensors in DRAM, each in another way. Its cores run it in the
// order of their shards. The arguments are the four tensors, and the number of this core's shard.
#include "api/dataflow/circular_buffer.h"
#include "api/tensor/local_tensor_accessor.h"
#include "api/tensor/noc_traits.h"

void kernel_main() {
    const auto tensors = make_tensor_accessor_tuple(make_tensor_accessor_args_tuple<4, 0>(), 0);
    const auto any = make_abstract_tensor_accessor_wrappers(tensors);
    const auto& source = std::get<0>(tensors);
    const uint32_t shard = get_arg_val<uint32_t>(4), bytes = source.get_aligned_page_size();
    constexpr decltype(source.dspec()) sizes;
    static_assert(sizes.rank() == 2);
    ASSERT(source.dspec().num_shards() == sizes.tensor_volume() / sizes.shard_volume());
    static_assert(sizes.tensor_shape()[1] == sizes.shard_grid()[1] * sizes.shard_shape()[1]);

    const Noc noc;
    const LocalTensorAccessor<uint8_t> own(source.get_bank_base_address());
    ASSERT(source.is_local_shard(shard) && source.is_local_addr(source.get_shard_noc_addr(shard)));
    ASSERT(own.local_mem().get_address() == own.get_bank_base_address());
    uint32_t offset = 0;
    for (const auto& page : source.shard_pages(shard)) {
        ASSERT(source.is_local_page(page.page_id()));
        ASSERT(page.noc_addr() == any[0].get_noc_addr(page.page_id()));
        noc.async_write(own, any[1], bytes, {.offset_bytes = offset}, {.page_id = page.page_id()});
        offset += bytes;
    }

    // The first core reads every page, wherever it is.
    const CoreLocalMem<uint8_t> scratch(get_write_ptr(0));
    const auto targets = std::get<2>(tensors).pages(0, sizes.tensor_volume());
    auto target = targets.begin();
    for (const auto& page : source.pages(0, shard == 0 ? 0 : 1)) {
        noc.async_read(page, scratch, bytes, {}, {});
        noc.async_read_barrier();
        if (shard == 0) {
            noc.async_write(scratch, *target++, bytes, {}, {});
            noc.async_write_barrier();
            noc_async_read_page(page.page_id(), source, get_write_ptr(0));
            noc_async_read_barrier();
            noc_async_write(get_write_ptr(0), any[3].get_noc_addr(page.page_id()), bytes);
        }
        noc.async_write_barrier();
    }
}
