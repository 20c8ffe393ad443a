// The emulator's `kmx.h`, which is linked into every thread: its start, its end and its result.
#include "komorebi/emulator/x280/ports.h"
#include "komorebi/emulator/x280/regions.h"

using namespace km::x280;

namespace {

kmx_args args;
km_thread_end_t* end;  // in core 0's memory
bool has_result;

void begin() {
    const km_thread_t& host = me().host;
    await([&] { return host.go.value != 0; });
    end = &me().host.end;
    map_regions(args);
    started = km::target::now();
    deadline = started + (host.deadline_low | uint64_t{host.deadline_high} << 32);
    args.deadline = deadline / KM_CYCLES_PER_TICK;
    args.nwords = host.word_count;
    __real_memmove(args.words, host.words, sizeof args.words);
    set_limit(started);
}

void finish(uint32_t code) {
    join_own();
    const uint64_t now = km::target::now();
    KM_CALL(x280_limit, ~uint64_t{0});
    if (now >= deadline) {
        fail(KM_THREAD_LATE);
    }
    for (uint32_t id = 0; id < args.nregions; id++) {
        kmx_flush(id);
    }
    const bool lead = kmx_cluster() == kmx_lead();
    for_other_cores(lead ? kmx_clusters() : 1u << kmx_cluster(),
                    [](uint32_t cluster, uint32_t core) {
                        if ((cluster == me().host.cluster) != (core == 0)) {
                            send(cluster, core, me().quit, chunk(1));
                        }
                    });
    if (!lead) {
        report_to_lead(kEnded);
    }
    await([] { return commands.idle(); });
    end->error = error, end->code = has_result ? end->code : code;
    end->cycles_low = now - started, end->cycles_high = (now - started) >> 32;
    commands.post({}, 0);
}

}  // namespace

void kernel_main() {
    local_address = get_arg_val<uint32_t>(0);
    if (me().host.core == 0) {
        begin();
        finish(kmx_main(0));
    } else {
        serve();
    }
    noc_async_write_barrier();
}

const kmx_args* kmx_args_get() { return &args; }

void kmx_result(uint32_t code, const void* words, uint32_t count) {
    if (count > KM_THREAD_RESULT_WORDS) {
        fail(KM_THREAD_RESULT);
        return;
    }
    has_result = true, end->code = code, end->count = count;
    __real_memmove(end->words, words, count * sizeof(uint32_t));
}

uint64_t kmx_time() { return km::target::now() / KM_CYCLES_PER_TICK; }

int kmx_stop_requested() {
    catch_up();
    return run_status() != KMX_OK;
}

void kmx_progress(uint32_t marker) {
    catch_up();
    end->marker = marker;
}

// What -fsanitize=alignment calls. An unaligned access halts a card's core.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void*, void*) {
    KM_CALL(x280_fault, kUnaligned, 0);
}
