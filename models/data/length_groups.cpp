#include "models/data/length_groups.h"

#include <algorithm>

#include "framework/base/random.h"

namespace graft {

LengthGroups::LengthGroups(const Dataset& data, const SampleOrder& order, int64_t group_size, int64_t pool)
    : data_(&data), order_(order), group_size_(group_size), pool_size_(pool * group_size) {}

void LengthGroups::load_pool(int64_t epoch, int64_t start) {
  if (epoch == epoch_ && start == start_) return;
  sorted_.resize(std::min(pool_size_, order_.size - start));
  order_.fill(epoch, start, sorted_);
  std::ranges::stable_sort(sorted_, {}, [&](int64_t sample) { return data_->length_of(sample); });
  key_ = random_bits(random_bits(stream_key(order_.seed, "groups"), epoch), start);
  epoch_ = epoch;
  start_ = start;
}

void LengthGroups::fill(int64_t epoch, int64_t position, std::span<int64_t> samples) {
  for (int64_t& sample : samples) {
    const int64_t in_pool = position % pool_size_;
    load_pool(epoch, position - in_pool);
    // An epoch's last group may be smaller, and stays the last.
    const int64_t whole_groups = std::ssize(sorted_) / group_size_;
    int64_t group = in_pool / group_size_;
    if (order_.shuffle && group < whole_groups) group = permuted(key_, whole_groups, group);
    sample = sorted_.at(group * group_size_ + in_pool % group_size_);
    ++position;
  }
}

}  // namespace graft
