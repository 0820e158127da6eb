#pragma once

#include <cstddef>
#include <functional>

namespace graft {

/// Calls `task(0)` to `task(count - 1)`, on the OpenMP threads that graphs use too. If some throw, the caller
/// gets the exception of the first in that order.
void run_tasks(size_t count, int threads, const std::function<void(size_t)>& task);

}  // namespace graft
