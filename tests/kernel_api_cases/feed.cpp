// Fills buffers from tensors. Each has three arguments: its index, the address, and the pages.
void kernel_main() {
    for (uint32_t word = 1; word < get_arg_val<uint32_t>(0); word += 3) {
        const uint32_t cb = get_arg_val<uint32_t>(word);
        const TensorAccessor tensor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(word + 1),
                                    get_tile_size(cb));
        for (uint32_t page = 0; page < get_arg_val<uint32_t>(word + 2); page++) {
            cb_reserve_back(cb, 1);
            noc_async_read_page(page, tensor, get_write_ptr(cb));
            noc_async_read_barrier();
            cb_push_back(cb, 1);
        }
    }
}
