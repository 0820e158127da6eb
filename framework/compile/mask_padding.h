#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "framework/ir/code.h"

namespace graft::compile {

/// For each extent that was rounded up, the node that tells at run time how much of it is real.
using RealCounts = std::map<int64_t, ir::NodeId>;

/// Where a node has padding: it is `blocks` arrays of `rows` rows each, whose last rows are not real.
struct PaddedAxis {
  int64_t blocks = 1;
  int64_t rows = 0;
  int64_t row_elements = 1;
};

/// Nothing if the node has none.
std::optional<PaddedAxis> padded_axis(const ir::Node& node, const RealCounts& counts);

/// Keeps the padding out of all real results. Gives false, and leaves a program that is of no use, if the
/// code does more with a padded axis than to go along it, to reduce it and to look rows up in it.
bool mask_padding(ir::Program& program, const RealCounts& counts);

}  // namespace graft::compile
