void kernel_main() {
    const auto result =
        TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(0), get_tile_size(16));
    cb_wait_front(16, 1);
    noc_async_write_page(0, result, get_read_ptr(16));
    noc_async_write_barrier();
    cb_pop_front(16, 1);
}
