#pragma once

#include <memory>
#include <optional>

#include "framework/runtime/stage.h"

/// Vector code computes both sides of a `select`. A loop over a large table that reads it as
/// `select(marks[r], table[r, k], 0)` is instead compiled twice, and each row runs the version that its mark
/// asks for. So the rows without a mark are never fetched.
namespace graft::cpu {

struct MarkedNest {
  ir::NodeId marks = ir::NodeId::none;
  runtime::Nest with_mark;
  runtime::Nest without_mark;
};

/// Nothing unless the nest has such loads, and enough of them.
std::optional<MarkedNest> split_by_marks(const runtime::Nest& nest, const ir::Nodes& nodes);

/// The two stages must be made for slices of one row.
std::unique_ptr<runtime::Stage> choose_by_marks(ir::NodeId marks, std::unique_ptr<runtime::Stage> with_mark,
                                                std::unique_ptr<runtime::Stage> without_mark);

}  // namespace graft::cpu
