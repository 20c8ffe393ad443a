// Fetches this core's two tiles of B, wherever their shards are. Buffer 2 has buffer 1's memory.
static_assert(noc_index == 1);

void kernel_main() {
    const auto b = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    cb_reserve_back(1, 2);
    cb_reserve_back(2, 2);
    for (uint32_t tile = 0; tile < 2; tile++) {
        noc_async_read_page(2 * get_arg_val<uint32_t>(1) + tile, b, get_write_ptr(1) + 2048 * tile);
    }
    noc_async_read_barrier();
    cb_push_back(2, 2);
}
