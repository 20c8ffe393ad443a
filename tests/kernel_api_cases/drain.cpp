// Empties buffer 16 into a tensor.
void kernel_main() {
    const TensorAccessor tensor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0),
                                get_tile_size(16));
    for (uint32_t page = 0; page < get_arg_val<uint32_t>(1); page++) {
        cb_wait_front(16, 1);
        noc_async_write_page(page, tensor, get_read_ptr(16));
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
}
