// The X280 side of ports. `km_x280.hpp` is the other.
#pragma once

#include "komorebi/emulator/x280/commands.h"
#include "komorebi/emulator/x280/parallel.h"

namespace km::x280 {

/// On the lead: the number of the latest kmx_port_run(), and its command.
inline uint32_t port_runs, port_command;

inline void close_ports() {
    if (me().closed.value != port_runs) {
        me().closed.value = port_runs;
        for_other_cores(kmx_clusters(), [](uint32_t cluster, uint32_t core) {
            send(cluster, core, me().closed, chunk(port_runs));
        });
    }
}

inline bool owns(int tensix) {
    catch_up();
    return kmx_port_owner(tensix) == static_cast<int>(me().host.core);
}

inline int take(const km_message_t& from, uint32_t known, kmx_message& to) {
    if (from.sequence == known) {
        return KMX_NONE;
    }
    to = {from.sequence, {from.words[0], from.words[1], from.words[2]}};
    return KMX_OK;
}

inline int send_to_tensix(int tensix, uint32_t offset, const km_message_t& message) {
    const km_args_t& args = me().host.args;
    send(core_noc(args, tensix, args.control + offsetof(km_control_t, x280) + offset), message);
    return KMX_OK;
}

}  // namespace km::x280

using namespace km::x280;

int kmx_port_run(const km_command_t* command, void (*f)(int, int, uint64_t), uint64_t arg,
                 kmx_event* event) {
    int status = await_clusters();
    if (status != KMX_OK || (status = commands.submit(*command, port_command)) != KMX_OK) {
        return status;
    }
    call_on_all(kmx_clusters(), job(f, arg, true, ++port_runs));
    status = kmx_wait(port_command, ~uint64_t{0}, event);
    close_ports();
    for_other_cores(kmx_clusters(), join);
    return status;
}

int kmx_port_open() {
    catch_up();
    if (me().port == 0) {
        return 0;
    }
    if (kmx_cluster() == kmx_lead() && me().host.core == 0 && !commands.is_open(port_command)) {
        close_ports();
    }
    return me().closed.value != me().port && run_status() == KMX_OK;
}

int kmx_port_cores() { return me().host.args.cores; }

int kmx_port_owner(int tensix) {
    const uint32_t owner = tensix >= 0 && tensix < kmx_port_cores() ? me().host.owners[tensix] : 0;
    return owner >> 8 == me().host.cluster ? static_cast<int>(owner & 0xFF) : -1;
}

int kmx_port_asked(int tensix, kmx_message* message) {
    return owns(tensix) ? take(me().host.asks[tensix], me().answered[tensix], *message) : KMX_BAD;
}

int kmx_port_told(int tensix, kmx_message* message) {
    if (!owns(tensix)) {
        return KMX_BAD;
    }
    const uint32_t seen = me().seen[tensix];
    me().seen[tensix] = me().host.tells[tensix].sequence;
    return take(me().host.tells[tensix], seen, *message);
}

int kmx_port_answer(int tensix, uint32_t sequence, uint32_t w0, uint32_t w1, uint32_t w2) {
    if (!owns(tensix)) {
        return KMX_BAD;
    }
    me().answered[tensix] = sequence;
    return send_to_tensix(tensix, offsetof(km_x280_port_t, answer), {sequence, {w0, w1, w2}});
}

int kmx_port_tell(int tensix, uint32_t w0, uint32_t w1, uint32_t w2) {
    if (!owns(tensix)) {
        return KMX_BAD;
    }
    const uint32_t sequence = ++me().told[tensix];
    return send_to_tensix(tensix, offsetof(km_x280_port_t, told), {sequence, {w0, w1, w2}});
}
