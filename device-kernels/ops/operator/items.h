// The loop of every compute kernel.
#pragma once

#include "shape.h"
#ifdef KM_VECTORS
#include "komorebi/device/km_vector.hpp"
#endif

/// Serves commands. `work(item)` finds the table and the item's inputs at their buffers' fronts,
/// and fills the reserved pages of kOutput. `baked_bytes` is a row's length, if that is known.
template <class Work>
void serve(km::Compute& compute, const Shape& shape, uint32_t baked_bytes, Work work) {
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerApply ||
            (shape.table_bytes != 0 && !compute.wait_front(kTable, 1))) {
            return;
        }
        const uint32_t inputs = shape.pages(shape.k), outputs = shape.pages(shape.m);
        const auto apply = compute.arguments<ApplyArgs>(command);
        const uint32_t row_bytes = baked_bytes != 0 ? baked_bytes : apply.row_bytes;
        const km::Group group = km::group_of(command, compute.me());
        for_items(group, row_bytes, shape.item_bytes, [&](const Item& item) {
            if ((shape.reads_b && !compute.wait_front(kInput, inputs)) ||
                (shape.reads_c && !compute.wait_front(kOld, outputs)) ||
                !compute.reserve_back(kOutput, outputs)) {
                return false;
            }
#ifdef KM_VECTORS
            if (shape.panels && !shape.reads_c) {
                km::bound_for(kOutput, apply.c, item.first / kPanelBytes,
                              item.first % kPanelBytes * shape.m);
            } else if (shape.row_pages && !shape.reads_c && item.bytes == shape.item_bytes) {
                km::bound_for(kOutput, apply.c, apply.c_corner[0], apply.c_corner[1] + item.first,
                              shape.m);
            }
#endif
            work(item);
            cb_push_back(kOutput, outputs);
            if (shape.reads_b) {
                cb_pop_front(kInput, inputs);
            }
            if (shape.reads_c) {
                cb_pop_front(kOld, outputs);
            }
            return true;
        });
        if (shape.table_bytes != 0) {
            cb_pop_front(kTable, 1);
        }
    });
}
