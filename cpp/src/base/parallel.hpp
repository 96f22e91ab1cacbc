// The one way in which the library uses threads.
#pragma once

#include <functional>

namespace partloop {

/// Runs this thread's `InterruptScope`, if it has one.
void check_interrupt();

/// Calls `body(0)` ... `body(count - 1)`, handing them out in order. The first exception stops the rest
/// and is rethrown. Safe before and after fork().
void parallel_for(int count, int threads, const std::function<void(int)>& body);

}  // namespace partloop
