#include "models/data/split.h"

#include <algorithm>
#include <cmath>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/text.h"
#include "models/data/sample_order.h"
#include "models/data/subset.h"

namespace graft {

int64_t held_out_count(int64_t size, double valid_fraction) {
  if (!(valid_fraction >= 0 && valid_fraction < 1)) {
    throw Error(text("the validation fraction must be at least 0 and below 1, not ", valid_fraction));
  }
  if (valid_fraction == 0) return 0;
  const int64_t count = std::max<int64_t>(1, std::llround(static_cast<double>(size) * valid_fraction));
  if (count >= size) {
    throw Error(
        text("a validation fraction of ", valid_fraction, " leaves none of ", size, " samples to train on"));
  }
  return count;
}

SampleSplit split_samples(int64_t size, double valid_fraction, uint64_t seed) {
  const int64_t held_out = held_out_count(size, valid_fraction);
  const uint64_t key = stream_key(seed, "split");
  SampleSplit parts;
  for (int64_t sample = 0; sample < size; ++sample) {
    const bool is_held_out = permuted(key, size, sample) < held_out;
    std::vector<int64_t>& part = is_held_out ? parts.valid : parts.train;
    part.push_back(sample);
  }
  return parts;
}

DatasetSplit split_dataset(const SharedDataset& whole, double valid_fraction, uint64_t seed) {
  if (valid_fraction == 0) return {.train = whole};
  SampleSplit parts = split_samples(whole->size(), valid_fraction, seed);
  return {.train = std::make_shared<Subset>(whole, std::move(parts.train)),
          .valid = std::make_shared<Subset>(whole, std::move(parts.valid))};
}

}  // namespace graft
