// Walks the table on a Tensix, in true f32: 1,024 columns of a row make a tile, which is unpacked
// straight to DST and multiplied on the vector unit. The matrix unit would truncate it to
// tf32.
//
// The file that includes this defines `kBakedBytes`.
#pragma once

#include "api/compute/eltwise_binary_sfpu.h"
#include "api/compute/eltwise_unary/fill.h"
#include "api/compute/tile_move_copy.h"
#include "items.h"

constexpr uint32_t kSum = 0, kRow = 1, kFactor = 2;  // registers

static uint32_t table(uint32_t word) { return read_tile_value(kTable, 0, word); }

/// Adds a row of an item, times the table's value `value`, to the sum.
static void add_term(uint32_t value, uint32_t cb, uint32_t row) {
    const uint32_t bits = table(value);
    float factor;
    __builtin_memcpy(&factor, &bits, sizeof factor);
    copy_init(cb);
    copy_tile(cb, row, kRow);
    fill_tile_init();
    fill_tile(kFactor, factor);
    mul_binary_tile_init();
    mul_binary_tile(kRow, kFactor, kRow);
    add_binary_tile_init();
    add_binary_tile(kSum, kRow, kSum);
}

void kernel_main() {
    km::Compute compute;
    const Shape shape(compute);
    const uint32_t ends = 1 + shape.terms, columns = ends + shape.m;
    compute_kernel_hw_startup(kInput, kOutput);
    serve(compute, shape, kBakedBytes, [&](const Item&) {
        for (uint32_t row = 0, term = 0; row < shape.m; row++) {
            tile_regs_acquire();
            fill_tile_init();
            fill_tile(kSum, 0.0f);
            for (const uint32_t end = table(ends + row); term < end; term++) {
                add_term(1 + term, kInput, table(columns + term));
            }
            if (shape.reads_c) {
                add_term(0, kOld, row);
            }
            tile_regs_commit();
            tile_regs_wait();
            pack_tile(kSum, kOutput);
            tile_regs_release();
        }
    });
}
