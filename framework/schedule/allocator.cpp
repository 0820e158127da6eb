#include "framework/schedule/allocator.h"

#include <iterator>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"

namespace graft::scheduler {
namespace {

// The spare line keeps values of equal size from competing for the same cache sets.
int64_t padded(int64_t bytes) { return round_up(bytes, runtime::alignment) + runtime::alignment; }

}  // namespace

int64_t Allocator::take(int64_t bytes) {
  bytes = padded(bytes);
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [size, start] = *fit;
    remove_hole(start);
    if (size > bytes) add_hole(start + bytes, size - bytes);
    return start;
  }
  // No hole fits. One at the very end at least shortens the growth.
  int64_t start = end_;
  if (!holes_.empty()) {
    const auto [last_start, last_size] = *holes_.rbegin();
    if (last_start + last_size == end_) {
      start = last_start;
      remove_hole(start);
    }
  }
  end_ = start + bytes;
  return start;
}

// The new hole is merged with its neighbours.
void Allocator::give_back(int64_t start, int64_t bytes) {
  int64_t end = start + padded(bytes);
  if (const auto next = holes_.find(end); next != holes_.end()) {
    end += next->second;
    remove_hole(next->first);
  }
  if (const auto after = holes_.lower_bound(start); after != holes_.begin()) {
    const auto [previous, size] = *std::prev(after);
    if (previous + size == start) {
      start = previous;
      remove_hole(start);
    }
  }
  add_hole(start, end - start);
}

void Allocator::add_hole(int64_t start, int64_t bytes) {
  holes_.emplace(start, bytes);
  by_size_.emplace(bytes, start);
}

void Allocator::remove_hole(int64_t start) {
  by_size_.erase({holes_.at(start), start});
  holes_.erase(start);
}

}  // namespace graft::scheduler
