#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "models/data/dataset.h"
#include "models/data/sample_order.h"

namespace graft {

/// Rearranges an order so that each group of samples, such as a step's, has like lengths and needs little
/// padding. The order is cut into pools of many groups. Each pool is sorted by length and cut into its
/// groups, which are then shuffled if the order is. The result depends on the epoch and the position alone.
class LengthGroups {
 public:
  /// With 64, a batch of 32 short texts would have 4% more padding.
  static constexpr int64_t usual_pool = 512;

  /// The data set must outlive it. `pool` counts groups.
  LengthGroups(const Dataset& data, const SampleOrder& order, int64_t group_size, int64_t pool = usual_pool);

  /// As `SampleOrder::fill`.
  void fill(int64_t epoch, int64_t position, std::span<int64_t> samples);

 private:
  void load_pool(int64_t epoch, int64_t start);

  const Dataset* data_;
  SampleOrder order_;
  int64_t group_size_;
  int64_t pool_size_;

  // The pool that was last used.
  int64_t epoch_ = -1;
  int64_t start_ = 0;
  std::vector<int64_t> sorted_;
  uint64_t key_ = 0;
};

}  // namespace graft
