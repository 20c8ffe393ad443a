// The single entry point for a command, whether it comes from the host, a stream, a graph or a
// thread.
#pragma once

#include "queue.hpp"
#include "ring.hpp"

namespace km::dispatch {

class Issuer {
public:
    Issuer(Ring& ring, Queue& queue) : ring_(ring), queue_(queue) {}

    /// Sends or queues a command, unless it has to wait.
    bool offer(const km_command_t& command, Origin origin) const {
        if (flags(command) & KM_FLAG_QUEUE) {
            if (queue_.full()) {
                return false;
            }
            queue_.push(command, origin);
            return true;
        }
        const bool exclusive = flags(command) & KM_FLAG_EXCLUSIVE;
        if (ring_.full() || (exclusive && !queue_.empty()) ||
            ring_.conflict(Workers::cores_of(command), exclusive || ring_.needs_switch(command))) {
            return false;
        }
        ring_.issue(command, origin);
        return true;
    }

    /// Whether a header that the host has not checked names a program and a handler, and no flags
    /// but the usual ones and `more_flags`.
    static bool valid_header(const km_command_t& command, uint32_t more_flags = 0) {
        const uint32_t known = KM_FLAG_EXCLUSIVE | KM_FLAG_RESULT | KM_FLAG_QUEUE | more_flags;
        return program_of(command) < Workers::programs() && slot(command) == 0 &&
               handler(command) <= KM_HANDLER_USER_MAX && (flags(command) & ~known) == 0;
    }

    /// Whether these are cores of the program of a valid header.
    static bool valid_group(const km_command_t& command, uint32_t first, uint32_t count) {
        const uint32_t cores = Workers::range(program_of(command)) >> 16;
        return first < cores && count != 0 && count <= cores - first;
    }

private:
    Ring& ring_;
    Queue& queue_;
};

}  // namespace km::dispatch
