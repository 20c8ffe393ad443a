// Stands in for the driver's header, with its values.
#pragma once
namespace tt {
enum class ARCH { WORMHOLE_B0 = 2, BLACKHOLE = 3, QUASAR = 4, Invalid = 255 };
}
