// Zones for tt-metal's profiler. They are empty here, as on a card that is not being profiled.
#pragma once

#define DeviceZoneScopedN(name) ((void)sizeof(name))
