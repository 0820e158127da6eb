#pragma once

#include <chrono>

namespace graft::runtime {

/// Does the work. If there is a total, adds the time that it took to that.
template <class Work>
void add_seconds(double* total, const Work& work) {
  if (total == nullptr) return work();
  const auto start = std::chrono::steady_clock::now();
  work();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  *total += taken.count();
}

}  // namespace graft::runtime
