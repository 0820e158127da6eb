#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "framework/ir/code.h"

/// Brings one statement into the form of ir/attention.h.
namespace graft::compile {

/// A node that statements have in common, as those of the attention see it.
struct CommonNode {
  /// The attention's iterators, without the width.
  ir::Extents axes;
  /// The node's address over those.
  ir::Index address;
};

struct Alignment {
  /// A statement walks this axis in two parts, as `3 * key_head + group` does the heads.
  struct FinerAxis {
    size_t axis = 0;
    int64_t inner_extent = 0;
  };

  /// With the attention's iterators and a width.
  std::optional<ir::Assignment> statement;
  /// If it is what stood in the way.
  std::optional<FinerAxis> finer;
};

/// Splits and orders the statement's iterators so that its `access` becomes the common one. It fails on
/// padding and gathers, which no strip can follow, and on a sum along more than one further iterator.
Alignment align_with(const CommonNode& common, const ir::Assignment& statement, const ir::Access& access,
                     const ir::Nodes& nodes);

/// Gives an aligned statement, whose query is now in its place, the engine and the form of its step. False if
/// it has none of those forms.
bool take_attention_form(ir::Assignment& statement, const ir::Nodes& nodes);

}  // namespace graft::compile
