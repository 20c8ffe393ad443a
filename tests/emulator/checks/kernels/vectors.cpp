// Fills a page of 1024 floats. Argument 0 is the page, and argument 1 the index of the store.
#include "komorebi/device/km_vector.hpp"

void kernel_main() {
    const uint32_t page = get_arg_val<uint32_t>(0), index = get_arg_val<uint32_t>(1);
    cb_reserve_back(16, 1);
    const auto fill = [=](uint32_t, km::Span<float> out)
                          KM_LAMBDA { out.store(index, km::Vector<float>(1.0f)); };
    km::each(1, fill, km::back<float>(16, page));
    cb_push_back(16, 1);
}
