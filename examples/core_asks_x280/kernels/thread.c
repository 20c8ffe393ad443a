// Submits a command, and answers the core's questions while it runs.
#include "kmx.h"

static void answer(int cluster, int core, uint64_t tensix) {
    (void)cluster;
    kmx_message ask;
    while (core == kmx_port_owner(tensix) && kmx_port_open()) {
        if (kmx_port_asked(tensix, &ask) == KMX_OK) {
            kmx_port_answer(tensix, ask.sequence, ask.w[0] * ask.w[0], 0, 0);
        }
    }
}

int kmx_main(int core) {
    (void)core;
    km_command_t command = {0};
    command.group = KM_GROUP_ALL(1);
    command.a0 = 12;

    kmx_event event;
    kmx_message told;
    if (kmx_port_run(&command, answer, 0, &event) != KMX_OK || kmx_port_told(0, &told) != KMX_OK) {
        return 1;
    }
    kmx_result(0, told.w, 1);
    return 0;
}
