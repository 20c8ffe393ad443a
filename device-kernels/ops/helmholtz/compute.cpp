// A turn is one element. It goes through the planes once: for each it takes the gradient, weighs it
// with G, and applies the transposes along i and j. The transpose along k needs all planes, so it
// comes last.
#include "common/fields.hpp"
#include "common/rows.hpp"
#include "handlers.h"

using namespace ops;

/// One element of each operand.
struct Operands {
    In d, transposed, u, mass;
    km::Spans<const Real> g;
    bool has_mass;
};

/// Sets `sums` to the terms of plane `k` of W that come from that plane, and `along_k` to the third
/// component of the weighed gradient there.
KM_INLINE void plane_terms(const Operands& of, uint32_t k, Row* sums, Row* along_k) {
    const In u = of.u.part(k * kPlane, kPlane), mass = of.mass.part(k * kPlane, kPlane);
    const km::Spans<const Real> g = of.g.part(6, k * kPlane, kPlane);
    const In row_k = of.transposed.part(k * kTableRow, kLx);
    Row along_j[kLx];
#pragma GCC unroll 16
    for (uint32_t j = 0; j < kLx; j++) {
        Row r, s, t;
#pragma GCC unroll 16
        for (uint32_t l = 0; l < kLx; l++) {
            r = r.plus(Row::column(of.d, l), u[j * kLx + l]);
            s = s.plus(Row::load(u, l * kLx), of.transposed[j * kTableRow + l]);
            t = t.plus(Row::load(of.u, l * kPlane + j * kLx), row_k[l]);
        }
        const auto factor = [&](In field) KM_LAMBDA {
            Row::prefetch(field, j * kLx);
            return Row::load(field, j * kLx);
        };
        const Row g12 = factor(g[3]), g13 = factor(g[4]), g23 = factor(g[5]);
        along_j[j] = Row().plus(g12, r).plus(factor(g[1]), s).plus(g23, t);
        along_k[j] = Row().plus(g13, r).plus(g23, s).plus(factor(g[2]), t);
        const Row along_i = Row().plus(factor(g[0]), r).plus(g12, s).plus(g13, t);
        const Row point = factor(u);
        const Row first = of.has_mass ? Row().plus(factor(mass), point) : Row();
        sums[j] = first.plus_product(of.transposed, along_i);
    }
#pragma GCC unroll 16
    for (uint32_t j = 0; j < kLx; j++) {
        Row sum = sums[j];
#pragma GCC unroll 16
        for (uint32_t l = 0; l < kLx; l++) {
            sum = sum.plus(along_j[l], of.d[j * kTableRow + l]);
        }
        sums[j] = sum;
    }
}

/// An element in local memory, which is not cleared first.
union Element {
    KM_INLINE Element() {}

    Row rows[kPlane];
};

KM_INLINE void apply(const Operands& of, Out w) {
    Element sums, along_k;
#pragma GCC unroll 1
    for (uint32_t k = 0; k < kLx; k++) {
        plane_terms(of, k, sums.rows + k * kLx, along_k.rows + k * kLx);
    }
#pragma GCC unroll 1
    for (uint32_t k = 0; k < kLx; k++) {
        const In column_k = of.d.part(k * kTableRow, kLx);
        const Out to = w.part(k * kPlane, kPlane);
#pragma GCC unroll 16
        for (uint32_t j = 0; j < kLx; j++) {
            Row sum = sums.rows[k * kLx + j];
#pragma GCC unroll 16
            for (uint32_t l = 0; l < kLx; l++) {
                sum = sum.plus(along_k.rows[l * kLx + j], column_k[l]);
            }
            if constexpr (!Row::kAligned) {
                to.prefetch(j * kLx + kAhead);
            }
            sum.store(to, j * kLx);
        }
    }
}

static void apply_to_item(uint32_t blocks, bool has_mass) {
    const auto body = [=](uint32_t element, In tables, In u, km::Spans<const Real> g, In mass,
                          Out w) KM_LAMBDA {
        const uint32_t start = start_of(element);
        const Operands operands{
            tables.part(0, kTablePoints), tables.part(kTablePoints, kTablePoints),
            u.part(start, kElement),      mass.part(start, kElement),
            g.part(6, start, kElement),   has_mass};
        apply(operands, w.part(start, kElement));
        clear_padding(w, element);
    };
    km::each(blocks * kInBlock, body, km::front<Real>(kTables), km::front<Real>(kInput),
             km::front_pages<Real>(kFactors, 6), km::front<Real>(has_mass ? kMass : kInput),
             km::back<Real>(kOutput));
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) != kHandlerHelmholtz || !compute.wait_front(kTables, 1)) {
            return;
        }
        const auto h = compute.arguments<HelmholtzArgs>(command);
        const km::Partition share = share_of(h.items, command, compute.me());
        for (uint32_t item = share.start; item < share.start + share.len; item++) {
            if (!compute.wait_front(kInput, 1) || !compute.wait_front(kFactors, 6) ||
                (h.has_mass && !compute.wait_front(kMass, 1)) ||
                !reserve_for(compute, kOutput, h.w, Item(h.w, item, h.item_bytes))) {
                return;
            }
            apply_to_item(h.item_bytes / (kBlock * sizeof(Real)), h.has_mass);
            cb_push_back(kOutput, 1);
            cb_pop_front(kInput, 1);
            cb_pop_front(kFactors, 6);
            if (h.has_mass) {
                cb_pop_front(kMass, 1);
            }
        }
        cb_pop_front(kTables, 1);
    });
}
