#include "models/export/onnx/variable.h"

#include "models/export/onnx/casts.h"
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
  const bool only_replaces = !onto || *onto == background_;
  if (whole_ || !only_replaces || part.sizes.size() != sizes_.size()) return false;
  Sizes whole_but_on_axis = sizes_;
  whole_but_on_axis[axis] = part.sizes[axis];
  const bool continues_row = (parts_.empty() || axis == axis_) && start == appended_length();
  if (part.sizes != whole_but_on_axis || !continues_row) return false;
  axis_ = axis;
  parts_.push_back(part);
  return true;
}

}  // namespace graft::to_onnx
