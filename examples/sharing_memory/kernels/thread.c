// The cluster has a cache, and nobody keeps it in step with memory but the thread.
#include "kmx.h"

enum { kSource, kTripled };

int kmx_main(int core) {
    (void)core;
    uint64_t bytes;
    const uint32_t* source = kmx_region(kSource, &bytes);
    uint32_t* tripled = kmx_region(kTripled, 0);

    kmx_invalidate(kSource);  // before reading what another wrote
    for (uint64_t index = 0; index < bytes / sizeof *source; index++) {
        tripled[index] = 3 * source[index];
    }
    kmx_flush(kTripled);  // after writing for another
    return 0;
}
