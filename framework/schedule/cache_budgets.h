#pragma once

#include <cstdint>

#include "framework/base/rounding.h"
#include "framework/schedule/machine.h"

/// How much the cost model lets things take of a core's caches. The budgets, in f32 elements, hold as they
/// are for caches at least as large as those that they were tuned on. They shrink in proportion to a smaller
/// cache. Nothing shows that they should grow with a larger one, so they do not.
namespace graft::scheduler::cost {

inline constexpr int64_t kilobyte = 1024;
inline constexpr int64_t tuned_l1_bytes = 32 * kilobyte;
inline constexpr int64_t tuned_l2_bytes = 256 * kilobyte;

struct Budget {
  enum class Cache : uint8_t { l1, l2 };

  Cache cache = Cache::l1;
  int64_t tuned_elements = 0;

  int64_t on(const Machine& machine) const {
    const int64_t tuned_bytes = cache == Cache::l1 ? tuned_l1_bytes : tuned_l2_bytes;
    const int64_t bytes = cache == Cache::l1 ? machine.caches.l1_bytes : machine.caches.l2_bytes;
    if (bytes == 0 || bytes >= tuned_bytes) return tuned_elements;
    return divide_up(tuned_elements * bytes, tuned_bytes);
  }
};

/// What a slice should hold of its largest node. Vector code is bound by memory and wants thin slices. A
/// library call wants thicker ones, over which it spreads its cost.
inline constexpr Budget vector_slice{.cache = Budget::Cache::l1, .tuned_elements = 4096};
inline constexpr Budget library_slice{.cache = Budget::Cache::l2, .tuned_elements = 32768};
/// The most that it may hold, and still find in cache what the stage before has written.
inline constexpr Budget vector_slice_limit{.cache = Budget::Cache::l2, .tuned_elements = 32768};
inline constexpr Budget library_slice_limit{.cache = Budget::Cache::l2, .tuned_elements = 196608};
/// A thread's copy of a target that costs next to nothing to clear and to join.
inline constexpr Budget small_partial{.cache = Budget::Cache::l1, .tuned_elements = 4096};
/// A matmul's B that is cheap to read again for each slice: as it lies, or if it must be transposed each
/// time.
inline constexpr Budget small_b{.cache = Budget::Cache::l2, .tuned_elements = 524288};
inline constexpr Budget small_transposed_b{.cache = Budget::Cache::l2, .tuned_elements = 16384};

/// The f32 elements of a cache line, which are also those of the widest vector.
inline constexpr int64_t line_elements = 16;

}  // namespace graft::scheduler::cost
