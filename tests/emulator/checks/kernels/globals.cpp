#include <stdint.h>

static volatile uint32_t history[4096];

void kernel_main() { history[get_absolute_logical_x()] = 1; }
