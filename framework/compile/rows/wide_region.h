#pragma once

#include <map>
#include <optional>
#include <vector>

#include "framework/compile/rows/row_axis.h"
#include "framework/ir/code.h"
#include "framework/ir/uses.h"

namespace graft::compile {

/// All that touches a wide value, such as logits, and whatever lies between those statements. It can run on
/// one range of rows after another.
struct WideRegion {
  /// It takes the place of the statements from `first` to `last`.
  size_t first = 0;
  size_t last = 0;
  /// What needs nothing of the body, such as a mean's divisor.
  ir::Code before;
  /// The first iterator of each statement is the rows.
  std::vector<ir::Assignment> body;
  /// What the body does not need, such as the total of several losses.
  ir::Code after;
  /// The nodes that the body writes row by row. All else that it writes, it only accumulates into.
  std::map<ir::NodeId, RowAxis> row_nodes;
};

/// The region of a temporary that is `rows` rows of equal length. `uses` are those in the code.
/// Nothing if a row's work needs other rows, as a softmax along them does.
std::optional<WideRegion> find_wide_region(const ir::Code& code, const ir::Uses& uses, ir::NodeId wide,
                                           int64_t rows, ir::Nodes& nodes);

}  // namespace graft::compile
