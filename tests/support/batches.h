#pragma once

#include <numeric>
#include <vector>

#include "models/data/dataset.h"

namespace graft::test {

/// Every sample of the data set, in order.
inline Batch whole_batch(const Dataset& data, uint64_t key = 0) {
  std::vector<int64_t> samples(data.size());
  std::iota(samples.begin(), samples.end(), 0);
  Batch batch(data);
  batch.load(samples, key);
  return batch;
}

}  // namespace graft::test
