// The dispatcher: the kernel, on a core of its own, that turns the host's requests into commands
// for groups of worker cores, and their reports into events.
//
// Requests are taken in order, so one that must wait holds back all behind it. The host has already
// checked handlers and groups. Threads, streams and graphs are served when the host has nothing to
// send.
#include "engines.hpp"
#include "queue.hpp"
#include "mailbox.hpp"
#include "ring.hpp"
#include "threads.hpp"
#include "workers.hpp"

namespace km::dispatch {

class Dispatcher {
public:
    void run() {
        if (await_workers()) {
            mailbox_.announce_ready();
            serve();
        }
        noc_async_write_barrier();
    }

private:
    bool await_workers() {
        const uint32_t cores = ring_.residents().cores();
        while (mailbox_->ready.value != cores) {
            if (must_end()) {
                return false;
            }
            target::park(~uint64_t{0});
        }
        return true;
    }

    void serve() {
        while (!exited_) {
            km_event_t event;
            uint32_t tag;
            if (ring_.retire(event, tag)) {
                if (tag == KM_OWNER_HOST) {
                    mailbox_.post(event);
                } else if ((tag & 0xFF) >= KM_OWNER_THREAD) {
                    threads_.retire(tag, event);
                } else {
                    engines_.retire(tag, event.result);
                }
                continue;
            }
            if (must_end()) {
                return;
            }
            const uint32_t oldest = ring_.oldest();
            if (target::now() >= ring_.due(oldest)) {
                stop_workers();
                mailbox_.post_last(ring_.describe(oldest, KM_EVENT_TIMEOUT));
                return;
            }
            ring_.restart_cores();
            if (queue_.issue_one(ring_)) {
                continue;
            }
            engines_.take_cancel();
            if (mailbox_.has_request() && admit(mailbox_.front())) {
                mailbox_.pop();
                continue;
            }
            if (const bool moved = threads_.step(); engines_.step() || moved) {
                target::sleep(target::now());  // lets reports and requests in
                continue;
            }
            target::park(ring_.due(oldest));
        }
    }

    /// Acts on a request, unless it has to wait.
    bool admit(const km_request_t& request) {
        for (const uint32_t earlier : request.after) {
            if (earlier != 0 &&
                (ring_.holds(earlier) || queue_.holds(earlier) || engines_.holds(earlier))) {
                return false;
            }
        }
        const km_command_t& command = request.command;
        if (handler(command) == KM_HANDLER_PING) {
            mailbox_.post({request.req, KM_EVENT_PONG, 0, 0, 0, 0, 0, 0});
            return true;
        }
        if (handler(command) == KM_HANDLER_EXIT) {
            return exited_ = send_exit(command);
        }
        if (handler(command) == KM_HANDLER_RUN) {
            return engines_.start(request);
        }
        return issuer_.offer(command, {request.req, KM_OWNER_HOST});
    }

    /// Tells every worker to leave its loop, once nothing is left to run.
    bool send_exit(km_command_t command) {
        if (!ring_.empty() || !queue_.empty() || !engines_.empty()) {
            return false;
        }
        ring_.residents().for_each([&](uint32_t program, uint32_t cores) {
            command.hdr = KM_HANDLER_EXIT | program << 24;
            command.group = cores - (Workers::range(program) & 0xFFFF);
            ring_.send(command, 0);
        });
        return true;
    }

    /// Stops the workers if the host aborts or one of them has given up.
    bool must_end() {
        const bool gave_up = mailbox_->alarm.value != 0;
        if (!gave_up && mailbox_->abort == 0) {
            return false;
        }
        stop_workers();
        if (gave_up) {
            mailbox_.post_last({0, KM_EVENT_GAVE_UP, 0, 0, 0, 0, 0, 0});
        }
        return true;
    }

    void stop_workers() const {
        mailbox_->one.value = 1;
        target::fence();
        ring_.residents().for_each([&](uint32_t, uint32_t cores) {
            workers_.write(cores, mailbox_.address(offsetof(km_mailbox_t, one)),
                           offsetof(km_control_t, stop), sizeof(km_chunk_t));
        });
    }

    Workers workers_;
    Mailbox mailbox_{workers_.args().mailbox};
    Ring ring_{workers_, mailbox_};
    Queue queue_{mailbox_};
    Issuer issuer_{ring_, queue_};
    Engines engines_{issuer_, mailbox_};
    Threads threads_{issuer_, mailbox_};
    bool exited_ = false;
};

}  // namespace km::dispatch

void kernel_main() { km::dispatch::Dispatcher().run(); }
