#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/data/dataset.h"
#include "models/train/objective.h"

namespace graft {

bool has_varying_dims(const Field& field);
bool has_varying_sizes(const Dataset& data);

/// So many, the longest first.
std::vector<int64_t> longest_samples(const Dataset& data, int64_t count);

/// Why parts of a batch might give another result than the whole. Empty if they give the same.
std::string obstacle_to_parts(const Objective& objective, const Dataset& data);

}  // namespace graft
