#include "models/export/onnx/variables.h"

#include "framework/base/error.h"
#include "models/export/onnx/layout.h"

namespace graft::to_onnx {

std::optional<double> Variable::uniform() const {
  return whole_ || !parts_.empty() ? std::nullopt : std::optional(background_);
}

Size Variable::appended_length() const {
  Size length = 0;
  for (const Value& part : parts_) length = length + part.sizes[axis_];
  return length;
}

Value Variable::value(Net& net) const {
  if (whole_) return *whole_;
  const Value background = typed_number(net, background_, type_);
  if (parts_.empty()) return expand(net, background, sizes_);
  Values parts = parts_;
  Sizes rest = sizes_;
  rest[axis_] = rest[axis_] - appended_length();
  if (rest[axis_] != 0) parts.push_back(expand(net, background, rest));
  return net.add("Concat", parts, type_, sizes_, {{"axis", static_cast<int64_t>(axis_)}});
}

void Variable::set(Net& net, const Value& value) { whole_ = reshape(net, cast(net, value, type_), sizes_); }

void Variable::fill(double number) {
  whole_.reset();
  parts_.clear();
  background_ = number;
}

bool Variable::append(const Value& part, size_t axis, const Size& start, std::optional<double> onto) {
  if (whole_ || onto.value_or(background_) != background_ || part.sizes.size() != sizes_.size()) return false;
  Sizes expected = sizes_;
  expected[axis] = part.sizes[axis];
  if (part.sizes != expected || (!parts_.empty() && axis != axis_) || start != appended_length())
    return false;
  axis_ = axis;
  parts_.push_back(part);
  return true;
}

Variable& Context::variable(TensorId id) {
  if (const auto found = variables.find(id); found != variables.end()) return found->second;
  const Tensor tensor = state.handle(id);
  Sizes sizes = tensor.sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (collapsed.contains({id, axis})) sizes[axis] = 1;
  }
  Variable& fresh = variables.emplace(id, Variable(type_of(tensor.type()), sizes)).first->second;
  if (tensor.kind() == TensorKind::computed) return fresh;
  if (tensor.kind() == TensorKind::input)
    throw Error(text("the outputs depend on ", state.describe(id), ", which is not among the inputs"));

  const std::string name = tensor.kind() == TensorKind::constant ? text("/constant ", id) : tensor.name();
  Initializer stored{{name, fresh.type(), sizes}};
  if (fresh.type() == Type::f32) {
    stored.elements = tensor.floats();
  } else {
    stored.elements = Integers(tensor.integers().begin(), tensor.integers().end());
  }
  fresh.set(net, net.store(std::move(stored)));
  return fresh;
}

Value Context::read(TensorId id, const Sizes& view) {
  return reshape(net, entering.contains(id) ? entering.at(id) : variable(id).value(net), view);
}

Type type_of(ElementType type) { return holds_floats(type) ? Type::f32 : Type::i64; }

}  // namespace graft::to_onnx
