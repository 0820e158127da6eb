#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <utility>

namespace graft::scheduler {

/// Lays out values with known lives in one stretch of memory, before that memory exists.
/// It gives out the smallest hole that fits, and else grows at the end. Offsets are whole cache lines.
class Allocator {
 public:
  int64_t take(int64_t bytes);
  void give_back(int64_t start, int64_t bytes);
  int64_t end() const { return end_; }

 private:
  void add_hole(int64_t start, int64_t bytes);
  void remove_hole(int64_t start);

  /// Sizes by start.
  std::map<int64_t, int64_t> holes_;
  /// The same holes, as size and start.
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t end_ = 0;
};

}  // namespace graft::scheduler
