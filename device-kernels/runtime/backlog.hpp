// The messages that wait for a core's compute, oldest first: those in its ring, then whole pages in
// its queue in DRAM, and then the page that is being filled.
#pragma once

#include "komorebi/device/km_mail.hpp"

namespace km::mail {

class Backlog {
public:
    Backlog(const Reader& reader, const Layout& layout)
        : reader_(reader), layout_(layout), max_pages_(reader.arg(kArgQueuePages)) {}

    /// False: the queue is full, and the reader has given up.
    bool add(uint32_t message) {
        if (pages_ == 0 && filling_ == 0 && room() > 0) {
            layout_.copy(layout_.ring(delivered_++), l1(message));
            return true;
        }
        if (filling_ == KM_MAIL_PAGE && !store_page()) {
            return false;
        }
        layout_.copy(layout_.page(filling_++), l1(message));
        return true;
    }

    /// Whether the ring has room for the next page.
    bool can_refill() const {
        return pages_ > 0 ? room() >= KM_MAIL_PAGE : filling_ > 0 && room() >= filling_;
    }

    /// Moves what fits into the ring, and lets compute see all that is there.
    void deliver() {
        while (can_refill()) {
            if (pages_ > 0) {
                load_page();
                continue;
            }
            for (uint32_t index = 0; index < filling_; index++) {
                layout_.copy(layout_.ring(delivered_++), l1(layout_.page(index)));
            }
            filling_ = 0;
        }
        if (layout_.counters().delivered != delivered_) {
            target::publish(&layout_.counters().delivered, delivered_);
        }
    }

    /// Whether compute has handled every message, and waits for more.
    bool drained() const {
        return pages_ == 0 && filling_ == 0 &&
               layout_.counters().waiting == waiting_after(delivered_);
    }

private:
    uint32_t room() const { return KM_MAIL_RING - (delivered_ - layout_.counters().handled); }

    /// The NoC address of a message in the page that is `after` pages behind the oldest.
    uint64_t in_queue(uint32_t after, uint32_t index) const {
        const auto queues = TensorAccessor(TensorAccessorArgs<0>(), reader_.arg(kArgQueue),
                                           KM_MAIL_PAGE * layout_.bytes);
        const uint32_t page = reader_.me() * max_pages_ + (oldest_ + after) % max_pages_;
        return queues.get_noc_addr(page, index * layout_.bytes);
    }

    bool store_page() {
        if (pages_ == max_pages_) {
            return reader_.give_up(kGaveBadItem, {kWhereRoute, max_pages_ * KM_MAIL_PAGE},
                                   kCauseQueueFull);
        }
        target::fence();
        noc_async_write(layout_.page(0), in_queue(pages_++, 0), KM_MAIL_PAGE * layout_.bytes);
        noc_async_write_barrier();
        filling_ = 0;
        return true;
    }

    void load_page() {
        for (uint32_t index = 0; index < KM_MAIL_PAGE;) {
            const uint32_t to_end = KM_MAIL_RING - delivered_ % KM_MAIL_RING;
            const uint32_t part = KM_MAIL_PAGE - index < to_end ? KM_MAIL_PAGE - index : to_end;
            noc_async_read(in_queue(0, index), layout_.ring(delivered_), part * layout_.bytes);
            index += part;
            delivered_ += part;
        }
        noc_async_read_barrier();
        // Starting over keeps a short queue in few pages.
        oldest_ = --pages_ == 0 ? 0 : (oldest_ + 1) % max_pages_;
    }

    const Reader& reader_;
    const Layout& layout_;
    const uint32_t max_pages_;
    uint32_t delivered_ = 0;
    uint32_t oldest_ = 0;
    uint32_t pages_ = 0;
    uint32_t filling_ = 0;
};

}  // namespace km::mail
