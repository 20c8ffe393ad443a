// One tile of each operand, whatever their format.
void kernel_main() {
    for (uint32_t cb = 0; cb < 2; cb++) {
        const auto operand =
            TensorAccessor(TensorAccessorArgs<0>(), get_arg_val<uint32_t>(cb), get_tile_size(cb));
        cb_reserve_back(cb, 1);
        noc_async_read_page(0, operand, get_write_ptr(cb));
        noc_async_read_barrier();
        cb_push_back(cb, 1);
    }
}
