// Stands in for the driver's header, with its values.
#pragma once
#include "xy_pair.hpp"
namespace tt {
enum class CoreType { DRAM = 1, ETH = 11, WORKER = 12 };
}
