#include "api/compute/cb_api.h"
#include "handlers.h"
#include "komorebi/device/km_vector.hpp"

using V = km::Vector<float>;

void kernel_main() {
    km::Compute compute;
    compute.run([&](const km_command_t& command) {
        if (!compute.wait_front(0, 1) || !compute.reserve_back(16, 1)) {
            return;
        }
        const uint32_t handler = km::handler(command), word = command.a2;
        const auto turn = [=](uint32_t, km::Span<const float> in, km::Span<float> out) KM_LAMBDA {
            const V a = in.load(handler == kHandlerLoadAt ? word : 0);
            const V b = in.load(16);
            out.store(0, a);
            out.store(16, a + b);
            out.store(32, -a - b);
            out.store(48, a * b / V(in[3]));
            out.store(64, fma(a, b, a));
            out.store(80, min(a, b));
            out.store(96, max(a, b));
            out.store(112, b.shuffle<15, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14>());
        };
        const auto paged = [=](uint32_t, km::Spans<const float> in, km::Spans<float> out)
                               KM_LAMBDA { out[0].store(0, in.part(1, 32, 16)[word].load(0)); };
        if (handler == kHandlerByAddress) {
            const auto* page = reinterpret_cast<volatile float*>(km::l1(get_tile_address(0, 0)));
            const auto copy = [=](uint32_t, km::Span<float> out)
                                  KM_LAMBDA { out.store(0, V(page[word])); };
            km::each(1, copy, km::back<float>(16));
        } else if (handler == kHandlerParts) {
            const auto term = [](uint32_t turn, km::Span<const float> in)
                                  KM_LAMBDA { return in.load(turn % 8 * 16); };
            const float total = km::each(word, term, km::front<float>(0));
            const auto parts = [=](uint32_t, km::Span<const float> in, km::Span<float> out)
                                   KM_LAMBDA {
                                       const V a = in.load(0), b = in.load(16);
                                       out.store(0, V(total));
                                       out.store(16, V(a.sum()));
                                       out.store(32, a.first(11));
                                       out.store(48, select(a.first(3), a, b));
                                       out.store(64, in.load_first<9>(119));
                                       out.store(80, a), out.store_first<5>(80, b);
                                       out.store(96, a), out.store_first<13>(96, b);
                                       out.store(112, a);
                                   };
            km::each(1, parts, km::front<float>(0), km::back<float>(16));
        } else if (handler == kHandlerPageAt) {
            km::each(1, paged, km::front_pages<float>(0, word < 2 ? 1 : word),
                     km::back_pages<float>(16, 1));
        } else {
            km::each(handler >= kHandlerTurns ? word : 1, turn,
                     km::front<float>(0, handler == kHandlerOtherPage), km::back<float>(16));
        }
        cb_push_back(16, 1);
        cb_pop_front(0, 1);
    });
}
