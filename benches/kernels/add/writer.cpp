// Writes each sum, with a barrier after each.
void kernel_main() {
    const auto c = TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0));
    const uint32_t first = get_arg_val<uint32_t>(1), tiles = get_arg_val<uint32_t>(2);
    for (uint32_t tile = first; tile < first + tiles; tile++) {
        cb_wait_front(16, 1);
        noc_async_write_page(tile, c, get_read_ptr(16));
        noc_async_write_barrier();
        cb_pop_front(16, 1);
    }
}
