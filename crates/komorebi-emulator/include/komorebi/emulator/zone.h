// What `DeviceZoneScopedN` makes on the emulator. It costs no modelled time.
#pragma once

#include "komorebi/emulator/context.h"

namespace km::emulator {

/// Tells a trace of the scope that it lives in.
class Zone {
public:
    KM_INLINE Zone(const char* name, bool active) : active_(active) {
        if (active_) {
            KM_CALL(zone, name, __builtin_strlen(name));
        }
    }
    KM_INLINE ~Zone() {
        if (active_) {
            KM_CALL(zone, nullptr, 0);
        }
    }
    Zone(const Zone&) = delete;
    Zone& operator=(const Zone&) = delete;

private:
    const bool active_;
};

}  // namespace km::emulator

#define KM_ZONE_NAME(number) km_zone_##number
#define KM_ZONE_AT(number, name, active) \
    const ::km::emulator::Zone KM_ZONE_NAME(number)(name, active)
#undef KM_ZONE
#define KM_ZONE(name, active) KM_ZONE_AT(__COUNTER__, name, active)
