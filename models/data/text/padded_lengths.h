#pragma once

#include <cstdint>
#include <vector>

#include "models/data/dataset.h"

namespace graft {

/// The few lengths, in rising order, to pad these samples' batches to. A step is compiled anew for each, so a
/// length is kept only if the padding that it spares would cost more. None is above `limit`, which no sample
/// may exceed.
std::vector<int64_t> padded_lengths(const Dataset& data, int64_t limit);

}  // namespace graft
