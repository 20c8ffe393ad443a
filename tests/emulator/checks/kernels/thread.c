// Ignores kmx_stop_requested().
#include "kmx.h"

int kmx_main(int core) {
    for (volatile uint32_t left = 5; left != 0;) left = left - 2;
    return core;
}
