// The conda package of 0.59.0 includes this header but does not ship it. The shim uses no traces.
#pragma once

#include <cstdint>
#include <tt_stl/strong_type.hpp>

namespace tt::tt_metal::distributed {
using MeshTraceId = tt::stl::StrongType<uint32_t, struct MeshTraceIdTag>;
}
