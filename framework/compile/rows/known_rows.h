#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

#include "framework/compile/rows/selection.h"
#include "framework/ir/uses.h"

namespace graft::compile {

/// A node that is 0 but for some rows, which another holds.
struct SparseNode {
  Selection rows;
  RowAxis axis;
  ir::NodeId values = ir::NodeId::none;

  bool has(const Selection& those, RowAxis on) const { return rows == those && axis == on; }
};

using SparseNodes = std::map<ir::NodeId, SparseNode>;

/// What `skip_zero_rows` knows at one point of a sequence.
struct KnownRows {
  SparseNodes sparse;
  /// What reads have picked so far, by the position's offset.
  std::multimap<int64_t, Selecting> read;

  bool was_read(const Selecting& picked) const {
    const auto [first, end] = read.equal_range(picked.rows.position.offset);
    return std::any_of(first, end, [&](const auto& each) {
      return each.second.rows == picked.rows && each.second.axis.extent == picked.axis.extent;
    });
  }

  void forget_rows_numbered_by(ir::NodeId node) {
    const auto depends_on_it = [&](const auto& each) {
      return ir::mentions(each.second.rows.position, node);
    };
    std::erase_if(sparse, depends_on_it);
    std::erase_if(read, depends_on_it);
  }
};

}  // namespace graft::compile
