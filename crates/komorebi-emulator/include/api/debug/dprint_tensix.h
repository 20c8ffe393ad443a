// Printing a register, between tile_regs_acquire() and tile_regs_commit().
#pragma once

#include "api/debug/dprint.h"
#include "komorebi/primitives/compute.h"

/// Prints 32 lines of 32 elements, which are taken to be of `format`.
KM_RUNTIME void dprint_tensix_dest_reg(DataFormat format, int index = 0) {
    for (uint32_t at = 0; at < 1024; at++) {
        km::emulator::print_element(KM_CALL(register_element, index, at), format, {});
        KM_CALL(print, at % 32 == 31 ? "\n" : " ", 1);
    }
}

template <bool by_face = false>
KM_RUNTIME void dprint_tensix_dest_reg(int index = 0) {
    static_assert(!by_face, "the emulator lacks dprint_tensix_dest_reg by faces");
    dprint_tensix_dest_reg(DataFormat::Float32, index);
}
