// Combines the items of fields, or sums their products.
#include "sums.hpp"

using ops::smaller;

using V = km::Vector<Real>;
using In = km::Span<const Real>;
using Out = km::Span<Real>;
using Half = km::Vector<Real, V::kLanes / 2>;

/// The most points of a turn, and how many points ahead an operand is prefetched.
constexpr uint32_t kTurn = 256, kAhead = 256;

KM_INLINE V next(In field, uint32_t point) {
    field.prefetch(point + kAhead);
    return field.load(point);
}

/// The page of X, M or Y, which is that of X if the field is absent.
template <class Args>
KM_INLINE km::Page<const Real> page_of(const Args& a, uint32_t field) {
    return km::front<Real>(kFields + (a.has_field[field] ? field : 0));
}

/// Calls `work(item)` for each item of a share, once its pages are there.
template <class Args, class Work>
KM_INLINE void for_items(const km::Compute& compute, const Args& a, km::Partition share,
                         Work work) {
    for (uint32_t item = share.start; item < share.start + share.len; item++) {
        for (uint32_t field = 0; field < 3; field++) {
            if (a.has_field[field] && !compute.wait_front(kFields + field, 1)) {
                return;
            }
        }
        if (!work(item)) {
            return;
        }
        for (uint32_t field = 0; field < 3; field++) {
            if (a.has_field[field]) {
                cb_pop_front(kFields + field, 1);
            }
        }
    }
}

/// Coefficient `which` of a command.
KM_INLINE V coefficient(const CombineArgs& c, In scalars, uint32_t which) {
    const auto scalar = [&](uint32_t index) KM_LAMBDA {
        return c.has_scalar[index] ? scalars[index * kScalarBytes / sizeof(Real)] : Real(1);
    };
    return V(Real(c.constants[which]) * (scalar(2 * which) / scalar(2 * which + 1)));
}

KM_INLINE void combine_item(const CombineArgs& c) {
    const auto body = [&c](uint32_t turn, In scalars, In x, In m, In y, Out z) KM_LAMBDA {
        const V a = coefficient(c, scalars, 0), b = coefficient(c, scalars, 1);
        const bool has_m = c.has_field[1], has_y = c.has_field[2], masks = c.masks;
        const uint32_t end = smaller((turn + 1) * kTurn, z.size());
        for (uint32_t point = turn * kTurn; point < end; point += V::kLanes) {
            V term = next(x, point);
            if (has_m) {
                term = masks ? select(next(m, point), term, V()) : next(m, point) * term;
            }
            z.store(point, has_y ? fma(a, term, b * next(y, point)) : a * term);
        }
    };
    km::each((c.item_bytes / sizeof(Real) + kTurn - 1) / kTurn, body, km::front<Real>(kScalars),
             page_of(c, 0), page_of(c, 1), page_of(c, 2), km::back<Real>(kOutput));
}

/// The sum of an item's products, in which each point of X and Y counts `scale` times.
KM_INLINE Real sum_of_item(const DotArgs& d, uint32_t item, Real scale) {
    const uint32_t block_points = d.block_points, used = d.used_points, points = d.points;
    const uint32_t blocks = d.item_bytes / sizeof(Real) / block_points;
    const uint32_t turns = (used + kTurn - 1) / kTurn;
    const bool has_m = d.has_field[1];
    const auto body = [=](uint32_t turn, In x, In m, In y) KM_LAMBDA {
        // Padding may hold anything, and so may the places of elements after the last.
        const uint32_t block = turn / turns, start = turn % turns * kTurn;
        const uint32_t left = points - smaller(points, (item * blocks + block) * used);
        const uint32_t end = smaller(start + kTurn, smaller(used, left));
        const auto factors = [&](uint32_t point, V& a, V& b) KM_LAMBDA {
            const uint32_t at = block * block_points + point;
            a = V(scale) * next(x, at), b = V(scale) * next(y, at);
            if (has_m) {
                // A point whose weight is 0 may be anything, and may overflow when it is scaled.
                const V weight = next(m, at);
                a = select(weight, weight * a, V()), b = select(weight, b, V());
            }
        };
        V sum, a, b;
        uint32_t point = start;
        for (; point + V::kLanes <= end; point += V::kLanes) {
            factors(point, a, b);
            sum = fma(a, b, sum);
        }
        if (point < end) {
            factors(point, a, b);
            sum = fma(a.first(end - point), b.first(end - point), sum);
        }
        return sum;
    };
    return km::each(blocks * turns, body, page_of(d, 0), page_of(d, 1), page_of(d, 2));
}

KM_INLINE void dot_item(const DotArgs& d, uint32_t item) {
    Range range = kMiddling;
    Real sum;
    for (Real scale = 1;; scale = range == kSmall ? kScale : 1 / kScale) {
        sum = sum_of_item(d, item, scale);
        if (!d.root || range != kMiddling || !(sum < kLeastSum || sum > kMostSum)) {
            break;
        }
        range = sum < kLeastSum ? kSmall : kLarge;
    }
    const auto send = [=](uint32_t, Out total) KM_LAMBDA {
        total.store(0, Half(sum));
        total.store(Half::kLanes, Half(Real(uint32_t{range})));
    };
    km::each(1, send, km::back<Real>(kTotals));
}

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerCombine && compute.wait_front(kScalars, 1)) {
            const auto c = compute.arguments<CombineArgs>(command);
            const auto work = [&](uint32_t item) KM_LAMBDA {
                if (!ops::reserve_for(compute, kOutput, c.z, ops::Item(c.z, item, c.item_bytes))) {
                    return false;
                }
                combine_item(c);
                cb_push_back(kOutput, 1);
                return true;
            };
            for_items(compute, c, ops::share_of(c.items, command, compute.me()), work);
            cb_pop_front(kScalars, 1);
        } else if (km::handler(command) == kHandlerDot) {
            const auto d = compute.arguments<DotArgs>(command);
            const auto work = [&](uint32_t item) KM_LAMBDA {
                if (!compute.reserve_back(kTotals, 1)) {
                    return false;
                }
                dot_item(d, item);
                cb_push_back(kTotals, 1);
                return true;
            };
            for_items(compute, d, items_of(d, command, compute.me()), work);
        }
    });
}
