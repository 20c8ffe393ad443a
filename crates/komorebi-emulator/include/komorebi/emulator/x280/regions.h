// Regions. A cluster works on its own copy of each, as if every line were in its cache, so a
// missing flush or invalidate always gives the stale data that a card may give.
#pragma once

#include "komorebi/emulator/x280/local.h"

namespace km::x280 {

constexpr uint64_t kLine = 64;

struct Region {
    char* cached;
    char* clean;  // each line as it was when it last matched memory
    uint32_t address;
    uint64_t bytes;  // whole lines
};

inline Region regions[KM_THREAD_REGIONS];

inline uint64_t whole_lines(uint64_t bytes) { return (bytes + kLine - 1) / kLine * kLine; }

/// A region's memory, at this core's time. The pointer is good until the next call.
inline char* memory(uint32_t address, uint64_t bytes_used) {
    target::charge(bytes_used * 3 / 10);  // a card flushes and invalidates about 4.5 GB/s
    catch_up();
    return reinterpret_cast<char*>(KM_CALL(x280_memory, address));
}

inline void fill(const Region& region, const char* from, uint64_t start, uint64_t end) {
    __real_memmove(region.cached + start, from + start, end - start);
    __real_memmove(region.clean + start, from + start, end - start);
}

inline void map_regions(kmx_args& args) {
    for (const km_region_t& host_region : me().host.regions[me().host.cluster - 1]) {
        if (host_region.bytes != 0) {
            const uint64_t bytes = whole_lines(host_region.bytes);
            const auto room = [&] { return reinterpret_cast<char*>(KM_CALL(x280_cache, bytes)); };
            Region& region = regions[args.nregions] = {room(), room(), host_region.address, bytes};
            fill(region, memory(region.address, 0), 0, bytes);
            args.region[args.nregions++] = {reinterpret_cast<uint64_t>(region.cached),
                                            host_region.bytes};
        }
    }
}

inline bool is_region(int id) { return id >= 0 && id < KM_THREAD_REGIONS && regions[id].bytes; }

inline const Region& region(int id) {
    if (!is_region(id)) {
        KM_CALL(x280_fault, kNoRegion, static_cast<uint32_t>(id));
        __builtin_trap();
    }
    return regions[id];
}

/// Calls `act(region, memory, start, end)` for the lines that hold some bytes of a region.
template <class Act>
void on_lines(int id, uint64_t offset, uint64_t bytes, Act act) {
    const Region& it = region(id);
    if (offset > it.bytes || bytes > it.bytes - offset) {
        KM_CALL(x280_fault, kOutsideRegion, static_cast<uint32_t>(id));
    }
    if (bytes != 0) {
        act(it, memory(it.address, bytes), offset / kLine * kLine, whole_lines(offset + bytes));
    }
}

}  // namespace km::x280

using namespace km::x280;

void* kmx_region(int id, uint64_t* bytes) {
    if (bytes != nullptr) {
        *bytes = is_region(id) ? kmx_args_get()->region[id].bytes : 0;
    }
    return is_region(id) ? regions[id].cached : nullptr;
}

void kmx_invalidate_at(int id, uint64_t offset, uint64_t bytes) {
    on_lines(id, offset, bytes, fill);
}

void kmx_flush_at(int id, uint64_t offset, uint64_t bytes) {
    on_lines(id, offset, bytes, [](const Region& it, char* to, uint64_t start, uint64_t end) {
        for (uint64_t line = start; line < end; line += kLine) {
            if (__real_memcmp(it.cached + line, it.clean + line, kLine) != 0) {
                __real_memmove(to + line, it.cached + line, kLine);
                __real_memmove(it.clean + line, it.cached + line, kLine);
            }
        }
    });
}

void kmx_invalidate(int id) { kmx_invalidate_at(id, 0, region(id).bytes); }
void kmx_flush(int id) { kmx_flush_at(id, 0, region(id).bytes); }

int kmx_push(int cluster, int id, uint64_t offset, const void* source, uint64_t bytes) {
    if (cluster < 1 || cluster > KM_CLUSTERS || id < 0 || id >= KM_THREAD_REGIONS) {
        return KMX_BAD;
    }
    const km_region_t to = me().host.regions[cluster - 1][id];
    const uint64_t room = whole_lines(to.bytes);
    if (room == 0 || (offset | bytes) % kLine != 0 || offset > room || bytes > room - offset) {
        return KMX_BAD;
    }
    __real_memmove(memory(to.address, 2 * bytes) + offset, source, bytes);
    return KMX_OK;
}
