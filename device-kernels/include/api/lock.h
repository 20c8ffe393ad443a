// What `scoped_lock` returns: an object that calls a function at the end of its scope.
#pragma once

#include "komorebi/objects/base.h"

template <typename Release>
class Lock {
public:
    KM_INLINE Lock(Release release) : release_(release) {}
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    KM_INLINE ~Lock() { release_(); }

private:
    Release release_;
};

namespace km::objects {

/// On a Blackhole a lock excludes nobody. It only tells tt-metal's NoC debugger of a region.
KM_INLINE auto idle_lock() {
    return Lock([]() KM_LAMBDA {});
}

}  // namespace km::objects
