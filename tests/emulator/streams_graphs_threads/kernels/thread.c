// Every case of the threads' tests. The first word picks one.
#include "kmx.h"

enum { kMix = 1, kBump = 3, kHang = 4, kAsk = 5 };

static uint32_t word(int index) { return kmx_args_get()->words[index]; }

static km_command_t command(uint32_t hdr, uint32_t first, uint32_t count, uint32_t a0) {
    return (km_command_t){.hdr = hdr, .group = first | count << 16, .a0 = a0};
}

static kmx_event call(km_command_t command) {
    uint32_t handle;
    kmx_event event = {0};
    kmx_submit(&command, &handle);
    kmx_wait(handle, ~0ull, &event);
    return event;
}

// Keeps the ring full of queued commands, and returns the sum of their results.
static int flood(void) {
    uint32_t sent = 0, ended = 0, sum = 0, refusals = 0, handle;
    while (ended < word(1)) {
        const km_command_t next = command(kMix | (KM_FLAG_RESULT | KM_FLAG_QUEUE) << 8, 0, 2, sent);
        if (sent < word(1)) {
            kmx_submit(&next, &handle) == KMX_OK ? sent++ : refusals++;
        }
        for (kmx_event event; kmx_poll(&event) == KMX_OK; ended++) {
            sum += event.ticks;
        }
    }
    kmx_result(sum, &refusals, 1);
    return 0;
}

static int bad_commands(void) {
    const kmx_event events[] = {call(command(255, 0, 1, 0)), call(command(kMix | 1 << 8, 0, 1, 0)),
                                call(command(kMix, 7, 2, 0)), call(command(kMix, 3, 2, 0))};
    uint32_t words[11], handle;
    for (int index = 0; index < 4; index++) {
        words[2 * index] = events[index].kind, words[2 * index + 1] = events[index].auxiliary;
    }
    const km_command_t slow = command(kMix, 0, 1, 0);
    kmx_submit(&slow, &handle);
    for (int index = 8; index < 11; index++) {
        words[index] = kmx_wait(handle, index == 8 ? kmx_time() + 1 : ~0ull, 0);
    }
    kmx_result(0, words, 11);
    return 0;
}

static uint32_t global = 100;

static void write_line(int cluster, int core, uint64_t flush) {
    __atomic_fetch_add(&global, 1, __ATOMIC_RELAXED);
    if (cluster == 2 && core == 1) {
        *(uint32_t*)kmx_region(0, 0) = 7;
        if (flush) {
            kmx_flush(0);
        }
    } else if (cluster == 3 && core == 2) {
        const uint32_t line[16] = {9};
        kmx_push(1, 0, 64, line, sizeof line);
    }
}

static int share(void) {
    if (kmx_serve() != KMX_NONE) {
        return global;
    }
    kmx_parallel_all(write_line, word(1));
    if (word(2)) {
        kmx_invalidate(0);
    }
    const uint32_t* region = kmx_region(0, 0);
    kmx_result(global, (uint32_t[]){region[0], region[16]}, 2);
    return 0;
}

static void answer(int cluster, int core, uint64_t unused) {
    (void)unused;
    kmx_message ask;
    for (int tensix = 0; tensix < kmx_port_cores(); tensix++) {
        kmx_port_tell(tensix, 0, 0, 1000 * (4 * cluster + core));
    }
    while (kmx_port_open()) {
        for (int tensix = 0; tensix < kmx_port_cores(); tensix++) {
            if (kmx_port_asked(tensix, &ask) == KMX_OK) {
                kmx_port_answer(tensix, ask.sequence, ask.w[0] * ask.w[1], 0, 0);
            }
        }
    }
    for (int tensix = 0; tensix < kmx_port_cores(); tensix++) {
        if (kmx_port_told(tensix, &ask) == KMX_OK) {
            ((uint32_t*)kmx_region(0, 0))[16 * tensix] = ask.w[0];
        }
    }
}

static int ports(void) {
    const km_command_t ask = command(kAsk, 0, kmx_port_cores(), 10);
    return kmx_serve() == KMX_NONE ? kmx_port_run(&ask, answer, 0, 0) : 0;
}

static void mark(int core, void* region) { ((uint32_t*)region)[core] = 10 * kmx_cluster() + core; }

static int spawn(void) {
    void* region = kmx_region(0, 0);
    uint32_t words[6];
    words[0] = kmx_spawn(1, mark, region);
    words[1] = kmx_spawn(1, mark, region);
    words[2] = kmx_spawn(4, mark, region);
    words[3] = kmx_parallel(mark, region);
    words[4] = kmx_join(1);
    words[5] = ((uint32_t*)region)[1];
    kmx_result(0, words, 6);
    return kmx_spawn(3, mark, region);  // the end of the thread joins it
}

static int recurse(volatile int depth) { return depth < 0 ? 0 : recurse(depth + 1) * depth + 1; }

static void misbehave(int core, void* unused) {
    (void)unused;
    volatile uint32_t* region = kmx_region(0, 0);
    switch (core == 2 ? word(1) : 99) {
        case 0:
            region[16] = 1;  // past the end
            break;
        case 1:
            recurse(0);
            break;
        case 2:
            while (region[0] == 0) continue;  // for ever
            break;
        case 3:
            *(volatile uint32_t*)((volatile char*)region + word(1)) = 1;  // unaligned
            break;
        case 4:
            kmx_flush(5);
            break;
        case 5:
            kmx_parallel(misbehave, 0);
            break;
        case 6:
            kmx_result(0, kmx_args_get()->words, 49);
            break;
    }
}

int kmx_main(int core) {
    (void)core;
    km_command_t bump = command(kBump, 0, 1, word(1));
    bump.a1 = 1, bump.a2 = word(2);
    switch (word(0)) {
        case 0:
            return flood();
        case 1:
            return bad_commands();
        case 2:
            return share();
        case 3:
            return ports();
        case 4:
            return kmx_parallel(misbehave, 0);
        case 5:
            kmx_progress(33);
            while (!kmx_stop_requested()) continue;  // until told
            return 5;
        case 6:
            return kmx_submit(&bump, 0);
        case 7:
            return call(command(word(1), 0, 1, 1)).kind;
        case 9:
            return spawn();
        default:
            return kmx_cluster() == 1 ? kmx_parallel_all(write_line, 0) : 0;
    }
}
