#pragma once

#include <cstdint>

#include "models/data/dataset.h"

namespace graft {

/// Tells a data set from others of its size, also from one with its samples in another order. Of a very large
/// one, it reads a fixed random choice of samples.
uint64_t sample_checksum(const Dataset& data, int64_t batch);

}  // namespace graft
