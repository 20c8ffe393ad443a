// Writes the items of a combination, adds up a dot product, and does the arithmetic on scalars.
#ifndef KM_CUDA
#include <math.h>
#endif

#include "common/bits.hpp"
#include "sums.hpp"

template <class T>
KM_INLINE volatile T* as(uint32_t address) {
    return reinterpret_cast<volatile T*>(km::l1(address));
}

/// Writes a scalar, through the writer's own page at `page`.
static void put(const km::Out& scalar, uint32_t page, Real value) {
    for (uint32_t index = 0; index < kScalarBytes / sizeof(Real); index++) {
        as<Real>(page)[index] = index == 0 ? value : 0;
    }
    km::target::fence();
    noc_async_write_page(0, scalar, page);
    noc_async_write_barrier();
}

/// Sums the items of each of this core's runs into a page of kSums.
static bool sum_runs(const km::Writer& writer, const DotArgs& d, km::Partition runs) {
    for (uint32_t run = 0; run < runs.len; run++) {
        double sums[3] = {};
        for (uint32_t left = km::partition(d.items, runs.start + run, kChunks).len; left > 0;
             left--) {
            if (!writer.wait_front(kTotals, 1)) {
                return false;
            }
            km::target::fence();
            const volatile Real* const total = as<Real>(get_read_ptr(kTotals));
            sums[uint32_t(total[32 / sizeof(Real)])] += total[0];
            cb_pop_front(kTotals, 1);
        }
        for (uint32_t range = 0; range < 3; range++) {
            as<double>(get_write_ptr(kSums) + run * kSumBytes)[range] = sums[range];
        }
    }
    km::target::fence();
    return true;
}

/// The root of the whole from the sums of each Range. A large sum dwarfs any small one.
static double root_of(const double (&sums)[3]) {
    constexpr double kUp = kScale;
    if (sums[kLarge] != 0) {
        return sqrt(sums[kLarge] + sums[kMiddling] / kUp / kUp) * kUp;
    }
    return sums[kMiddling] != 0 ? sqrt(sums[kMiddling] + sums[kSmall] / kUp / kUp)
                                : sqrt(sums[kSmall]) / kUp;
}

/// The leader's part: adds up the runs of all cores, and writes the result.
static bool lead(const km::Writer& writer, const DotArgs& d, const km::Arrival& arrivals,
                 uint32_t cores) {
    if (cores > 1 && !writer.wait_front(kArrivals, arrivals.pages, km::kBehindPort)) {
        return false;
    }
    km::target::fence();
    double sums[3] = {};
    for (uint32_t rank = 0; rank < cores; rank++) {
        const uint32_t first =
            rank == 0 ? get_read_ptr(kSums)
                      : get_read_ptr(kArrivals) + (rank - 1) * arrivals.per * kSumBytes;
        for (uint32_t run = 0; run < km::partition(kChunks, rank, cores).len; run++) {
            for (uint32_t range = 0; range < 3; range++) {
                sums[range] += as<double>(first + run * kSumBytes)[range];
            }
        }
    }
    if (cores > 1) {
        cb_pop_front(kArrivals, arrivals.pages);
    }
    put(d.result, get_read_ptr(kSums), Real(d.root ? root_of(sums) : sums[kMiddling]));
    cb_pop_front(kSums, kChunks);
    return true;
}

static bool dot(const km::Writer& writer, const km_command_t& command) {
    const auto d = writer.arguments<DotArgs>(command);
    if (!writer.reserve(kSums, kChunks) ||
        !sum_runs(writer, d, ops::share_of(kChunks, command, writer.me()))) {
        return false;
    }
    cb_push_back(kSums, kChunks);
    cb_wait_front(kSums, kChunks);
    const km::Arrival arrivals = arrivals_of(command);
    const km::Group group = km::group_of(command, writer.me());
    if (group.rank == 0) {
        return lead(writer, d, arrivals, group.size);
    }
    if (!km::reduce_emit(writer, command, arrivals, group, km::kReduceOwner, kSums, arrivals.per)) {
        return false;
    }
    cb_pop_front(kSums, kChunks - arrivals.per);
    return true;
}

static bool assign(km::Writer& writer, const AssignArgs& a) {
    if (!writer.wait_front(kAssigned, 1)) {
        return false;
    }
    km::target::fence();
    const uint32_t page = get_read_ptr(kAssigned);
    const Real numerator = a.has_scalar[0] ? *as<Real>(page) : 1;
    const Real denominator = a.has_scalar[1] ? *as<Real>(page + kScalarBytes) : 1;
    const Real value = Real(a.constant) * (numerator / denominator);
    put(a.result, page, value);
    cb_pop_front(kAssigned, 1);
    const double size = value < 0 ? -value : value;
    const uint32_t bits = ops::bits_of(float(size));
    writer.result(size > a.limit && size - size == 0 ? (bits == 0 ? 1 : bits) : 0);
    return true;
}

void kernel_main() {
    km::Writer writer;
    writer.run([&](const km_command_t& command) {
        if (km::handler(command) == kHandlerCombine) {
            const auto c = writer.arguments<CombineArgs>(command);
            const km::Partition share = ops::share_of(c.items, command, writer.me());
            return ops::drain_share(writer, kOutput, c.z, share, c.item_bytes);
        }
        if (km::handler(command) == kHandlerAssign && writer.me() == km::first(command)) {
            return assign(writer, writer.arguments<AssignArgs>(command));
        }
        return km::handler(command) != kHandlerDot || dot(writer, command);
    });
}
