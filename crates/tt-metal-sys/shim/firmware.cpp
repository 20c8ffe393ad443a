// Reads the layout from the installed firmware's own header, as tt-metal's hardware layer does.
// That header's macros clash with the host API's names, so this file stands alone.
#include "firmware.hpp"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>

#define HAL_BUILD ttm::blackhole
#include <hostdev/dev_msgs.h>

namespace ttm {

uint32_t go_message_address() {
    return MEM_MAILBOX_BASE + offsetof(blackhole::mailboxes_t, go_messages);
}

bool says_done(uint32_t go_message) {
    const uint8_t signal = go_message >> 8 * offsetof(blackhole::go_msg_t, signal);
    return signal == blackhole::RUN_MSG_DONE;
}

uint32_t go_message() { return blackhole::RUN_MSG_GO << 8 * offsetof(blackhole::go_msg_t, signal); }

uint32_t launch_address() { return MEM_MAILBOX_BASE + offsetof(blackhole::mailboxes_t, launch); }

uint32_t launch_words() { return sizeof(blackhole::launch_msg_t) / 4; }

void decode(ttm_launch& launch) {
    using Config = blackhole::kernel_config_msg_t;
    // The firmware lists Tensix cores first, and their processors in this order.
    constexpr ttm_processor processors[] = {TTM_MOVER_0, TTM_MOVER_1, TTM_COMPUTE, TTM_COMPUTE,
                                            TTM_COMPUTE};
    static_assert(sizeof(Config) == sizeof(blackhole::launch_msg_t));
    static_assert(sizeof(Config) <= sizeof(launch.words));
    Config config;
    std::memcpy(static_cast<void*>(&config), launch.words, sizeof config);
    launch.word_count = launch_words();
    launch.address_word = offsetof(Config, kernel_config_base) / 4;
    launch.semaphore_offset = config.sem_offset[0];
    launch.code_offset = UINT32_MAX;
    for (uint32_t index = 0; index < std::size(processors); index++) {
        if (config.enables >> index & 1) {
            const uint32_t start = config.kernel_text_offset[index];
            const uint32_t bytes = config.kernel_text_size[index];
            launch.code_bytes[processors[index]] += bytes;
            launch.code_offset = std::min(launch.code_offset, start);
            launch.image_bytes = std::max(launch.image_bytes, start + bytes);
        }
    }
    launch.code_offset = std::min(launch.code_offset, launch.image_bytes);
}

uint32_t image_start() {
    using namespace blackhole;  // the macro names its constants
    return MEM_MAP_END;
}

}  // namespace ttm
