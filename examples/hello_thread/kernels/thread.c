// A thread starts on core 0 of its cluster, with the host's words.
#include "kmx.h"

int kmx_main(int core) {
    (void)core;
    const kmx_args* args = kmx_args_get();
    const uint32_t sum = args->words[0] + args->words[1];
    kmx_result(0, &sum, 1);
    return 0;
}
