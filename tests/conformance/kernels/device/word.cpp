// Stores a word at the L1 address in its first argument, then waits for as long as the next word is
// not zero. The value is made of a define, a header's constant, a compile argument and a semaphore.
#include "api/dataflow/dataflow_api.h"
#include "api/debug/assert.h"
#include "api/debug/dprint.h"
#include "value.h"

void kernel_main() {
    auto* words = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_arg_val<uint32_t>(0));
    auto* semaphore = reinterpret_cast<volatile tt_l1_ptr uint32_t*>(get_semaphore(1));
    ASSERT(*semaphore != 0);
    DPRINT("the semaphore is {}\n", *semaphore);
    words[0] = DEFINED + kValue + get_compile_time_arg_val(0) + *semaphore;
    noc_semaphore_wait(words + 1, 0);
}
