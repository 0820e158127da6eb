#include "models/export/onnx/layout.h"

#include <algorithm>
#include <optional>

#include "models/export/onnx/sizes.h"

namespace graft::to_onnx {
namespace {

// In a Reshape's target, 0 copies the source's size and one -1 takes what is left. That spells most targets
// as constants, which runtimes can see through.
std::optional<Integers> constant_target(const Sizes& from, const Sizes& to) {
  constexpr int64_t copied = 0;
  constexpr int64_t what_is_left = -1;
  Integers target;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 0) return std::nullopt;  // It would read as a copy.
    if (to[axis].is_number()) {
      target.push_back(to[axis].number());
    } else if (axis < from.size() && from[axis] == to[axis]) {
      target.push_back(copied);
    } else {
      target.push_back(what_is_left);
    }
  }
  if (std::ranges::count(target, what_is_left) > 1) return std::nullopt;
  return target;
}

}  // namespace

Value reshape(Net& net, const Value& value, const Sizes& sizes) {
  if (value.sizes == sizes) return value;
  if (value.reshapes != nullptr) return reshape(net, *value.reshapes, sizes);
  const auto target = constant_target(value.sizes, sizes);
  const Value shape = target ? net.integers(*target) : sizes_value(net, sizes);
  const Attributes attributes = target ? Attributes{} : Attributes{{"allowzero", 1}};
  Value view = net.add("Reshape", {value, shape}, value.type, sizes, attributes);
  view.reshapes = std::make_shared<const Value>(value);
  return view;
}

Value transpose(Net& net, const Value& value, const Integers& order) {
  if (std::ranges::is_sorted(order)) return value;
  Sizes sizes;
  for (const int64_t axis : order) sizes.push_back(value.sizes[axis]);
  return net.add("Transpose", {value}, value.type, sizes, {{"perm", order}});
}

Value expand(Net& net, const Value& value, const Sizes& sizes) {
  if (product(value.sizes) == product(sizes)) return reshape(net, value, sizes);
  return net.add("Expand", {value, sizes_value(net, sizes)}, value.type, sizes);
}

Value slice(Net& net, const Value& value, size_t axis, const Size& start, const Size& length, int64_t step) {
  if (length == value.sizes[axis]) return value;
  Sizes sizes = value.sizes;
  sizes[axis] = length;
  const Value starts = sizes_value(net, {start});
  const Value ends = sizes_value(net, {start + length * step});
  const Value axes = sizes_value(net, {axis});
  const Value steps = net.integers({step});
  return net.add("Slice", {value, starts, ends, axes, steps}, value.type, sizes);
}

}  // namespace graft::to_onnx
