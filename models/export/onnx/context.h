#pragma once

#include <map>

#include "models/export/onnx/net.h"
#include "models/export/onnx/statement.h"
#include "models/export/onnx/variable.h"

namespace graft::to_onnx {

/// The state of a translation: the net so far, and what each tensor holds.
struct Context {
  detail::GraphState& state;
  Net net;
  Collapsed collapsed;
  std::map<TensorId, Variable> variables;
  /// A scan's carries as they were when the step began. The step reads these, whatever it has written.
  std::map<TensorId, Value> entering;

  /// A stored tensor starts with its present value.
  Variable& variable(TensorId id);
  /// What a statement sees of the tensor, in these sizes.
  Value read(TensorId id, const Sizes& view);
};

Type type_of(ElementType type);

/// Whether the tensor holds a scan's carry at every step. Only backprop needs more than the latest.
bool is_history(const detail::GraphState& state, TensorId id);

}  // namespace graft::to_onnx
