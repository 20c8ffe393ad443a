// Reads the layout from the installed firmware's own header, as tt-metal's hardware layer does.
// That header's macros clash with the host API's names, so this file stands alone.
#include "firmware.hpp"

#include <cstddef>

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

}  // namespace ttm
