#pragma once

#include <cstdint>
#include <vector>

#include "models/data/dataset.h"

namespace graft {

/// How many of `size` samples a validation fraction holds out: at least one, unless it is 0. Throws if the
/// fraction is not in [0, 1) or leaves nothing to train on.
int64_t held_out_count(int64_t size, double valid_fraction);

/// Sample numbers, each list in rising order.
struct SampleSplit {
  std::vector<int64_t> train;
  std::vector<int64_t> valid;
};

/// Holds out a random part. The same seed gives the same part on any machine.
SampleSplit split_samples(int64_t size, double valid_fraction, uint64_t seed);

struct DatasetSplit {
  SharedDataset train;
  SharedDataset valid;  ///< Null if the fraction is 0.
};

/// The subsets that `split_samples` chooses.
DatasetSplit split_dataset(const SharedDataset& whole, double valid_fraction, uint64_t seed);

}  // namespace graft
