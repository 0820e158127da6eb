#pragma once

#include <optional>
#include <string>

#include "models/export/onnx/space.h"

namespace graft::to_onnx {

/// How contributions are reduced, and joined to what the target holds.
struct Joining {
  std::string op;                          ///< "Add"
  std::string reduce_op;                   ///< "ReduceSum"
  std::string scatter_reduction = "none";  ///< "add"
  std::optional<double> neutral;

  /// Whether there is one contribution for an element, which takes its place.
  bool replaces() const { return op.empty(); }
};

/// Add, mul, max and min have nodes. Any other accumulator replaces.
Joining joining_of(ir::Accumulator accumulator);

/// Joins a contribution for each element, in any view, to the whole variable.
void write_whole(Net& net, Variable& variable, const Value& contribution, const Joining& joining);

/// Joins a contribution over the target's iterators to the statement's target: by reshaping, concatenating or
/// padding where that is enough, and by scattering otherwise.
void write_elements(const Space& space, const Spread& contribution, const Joining& joining);

}  // namespace graft::to_onnx
