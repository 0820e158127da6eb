#pragma once

#include "models/export/onnx/space.h"

namespace graft::to_onnx {

/// How contributions are reduced, and joined to what the target holds.
struct Joining {
  std::string op;  ///< Empty if they replace it.
  std::string reduce_op;
  std::string scatter_reduction = "none";
  std::optional<double> neutral;
};

/// For set, add, mul, max and min.
Joining joining_of(ir::Accumulator accumulator);

/// Joins a contribution for each element, in any view, to the whole variable.
void write_whole(Net& net, Variable& variable, const Value& contribution, const Joining& joining);

/// Joins a contribution over the target's iterators to the statement's target: by reshaping, concatenating or
/// padding where that is enough, and by scattering otherwise.
void write(const Space& space, const Spread& contribution, const Joining& joining);

}  // namespace graft::to_onnx
