// The interface where tt-metal is not installed, so that dependents link and can say so.
#include "tt_metal_shim.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const char* ttm_version(void) { return NULL; }
const char* ttm_last_error(void) { return "this program was built without tt-metal"; }
void ttm_program_destroy(ttm_program* program) {}

#define ABSENT(name, ...) \
    ttm_status name(__VA_ARGS__) { return TTM_ABSENT; }

ABSENT(ttm_device_open, ttm_device** device, ttm_device_info* info)
ABSENT(ttm_device_close, ttm_device* device)
ABSENT(ttm_noc_coordinates, ttm_device* device, ttm_core core, ttm_core* noc)
ABSENT(ttm_l1_write, ttm_device* device, ttm_core core, uint32_t at, const void* from, size_t words)
ABSENT(ttm_l1_read, ttm_device* device, ttm_core core, uint32_t at, void* to, size_t words)
ABSENT(ttm_dram_write, ttm_device* device, uint32_t bank, uint32_t at, const void* from,
       size_t words)
ABSENT(ttm_dram_read, ttm_device* device, uint32_t bank, uint32_t at, void* to, size_t words)
ABSENT(ttm_core_is_idle, ttm_device* device, ttm_core core, bool* idle)
ABSENT(ttm_program_create, ttm_program** program)
ABSENT(ttm_program_add_kernel, ttm_program* program, const ttm_core* cores, size_t count,
       const ttm_kernel* kernel, uint32_t* number)
ABSENT(ttm_program_add_buffer, ttm_program* program, const ttm_core* cores, size_t count,
       const ttm_buffer* buffer)
ABSENT(ttm_program_add_semaphore, ttm_program* program, const ttm_core* cores, size_t count,
       uint32_t value, uint32_t* id)
ABSENT(ttm_program_set_args, ttm_program* program, uint32_t kernel, ttm_core core,
       const uint32_t* args, size_t count)
ABSENT(ttm_program_compile, ttm_device* device, ttm_program* program)
ABSENT(ttm_program_launch, ttm_device* device, ttm_program* program)
