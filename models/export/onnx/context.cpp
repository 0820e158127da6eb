#include "models/export/onnx/context.h"

#include <utility>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/tensor/detail/stored_memory.h"
#include "models/export/onnx/layout.h"

namespace graft::to_onnx {

Variable& Context::variable(TensorId id) {
  if (const auto found = variables.find(id); found != variables.end()) return found->second;
  const Tensor tensor = state.handle(id);
  Sizes sizes = tensor.sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (collapsed.contains({id, axis})) sizes[axis] = 1;
  }
  Variable& fresh = variables.emplace(id, Variable(type_of(tensor.type()), sizes)).first->second;
  if (tensor.kind() == TensorKind::computed) return fresh;
  if (tensor.kind() == TensorKind::input) {
    throw Error(text("the outputs depend on ", state.describe(id), ", which is not among the inputs"));
  }

  const std::string name = tensor.kind() == TensorKind::constant ? text("/constant ", id) : tensor.name();
  Initializer stored{.value = {.name = name, .type = fresh.type(), .sizes = sizes}};
  const detail::StoredValues values = detail::stored_values(tensor);
  if (holds_integers(values.type)) {
    stored.elements = read_elements<int64_t>(values.type, values.bytes.data(), values.count());
  } else if (is_narrow(values.type)) {
    stored.elements = tensor.read();
  } else {
    stored.elements = std::span(reinterpret_cast<const float*>(values.bytes.data()), values.count());
  }
  fresh.set(net, net.store(std::move(stored)));
  return fresh;
}

Value Context::read(TensorId id, const Sizes& view) {
  const Value elements = entering.contains(id) ? entering.at(id) : variable(id).value(net);
  return reshape(net, elements, view);
}

Type type_of(ElementType type) { return holds_floats(type) ? Type::f32 : Type::i64; }

bool is_history(const detail::GraphState& state, TensorId id) { return state.tensors[id].role == ".history"; }

}  // namespace graft::to_onnx
