#pragma once

#include <stdint.h>

inline void spin(uint32_t turns) {
    for (volatile uint32_t turn = 0; turn < turns; turn = turn + 1) {
    }
}
