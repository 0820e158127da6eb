#include "framework/shape/shape.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {

Row Shape::axes() const {
  Row all = batch;
  all.insert(all.end(), output.begin(), output.end());
  all.insert(all.end(), input.begin(), input.end());
  return all;
}

Sizes Shape::sizes() const {
  Sizes all;
  for (const Axis& axis : axes()) all.push_back(axis.size);
  return all;
}

std::vector<int64_t> Shape::dims(const SizeValues& values) const {
  std::vector<int64_t> all;
  all.reserve(rank());
  for (const Row* row : {&batch, &output, &input}) {
    for (const Axis& axis : *row) all.push_back(axis.size.evaluate(values));
  }
  return all;
}

size_t Shape::position(int axis) const {
  const auto count = static_cast<int>(rank());
  if (axis < -count || axis >= count)
    throw Error(text("the shape ", to_string(*this), " has no axis ", axis));
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

Shape Shape::replaced(int axis, const Row& axes) const {
  Shape result = *this;
  auto place = static_cast<ptrdiff_t>(position(axis));
  for (Row* row : {&result.batch, &result.output, &result.input}) {
    if (place < std::ssize(*row)) {
      row->insert(row->erase(row->begin() + place), axes.begin(), axes.end());
      break;
    }
    place -= std::ssize(*row);
  }
  return result;
}

Shape Shape::inserted(int axis, const Axis& added) const {
  const auto count = static_cast<ptrdiff_t>(rank());
  ptrdiff_t place = axis < 0 ? axis + count + 1 : axis;
  if (place < 0 || place > count)
    throw Error(text("the shape ", to_string(*this), " has no room for an axis ", axis));
  Shape result = *this;
  for (Row* row : {&result.batch, &result.output, &result.input}) {
    // A new axis never starts a batch row.
    const bool may_grow = row != &result.batch || !batch.empty();
    if (may_grow && place <= std::ssize(*row)) {
      row->insert(row->begin() + place, added);
      break;
    }
    place -= std::ssize(*row);
  }
  return result;
}

Shape Shape::after(size_t count) const {
  Shape result = *this;
  for (size_t i = 0; i < count; ++i) result = result.replaced(0, {});
  return result;
}

bool OpenRow::is_closed() const {
  return has_value() && std::ranges::none_of(value(), [](const Axis& axis) { return axis.size == inferred; });
}

std::string to_string(const OpenRow& row) {
  if (!row) return "...";
  return join(*row, ",", [](const Axis& axis) {
    const std::string size = axis.size == inferred ? "?" : to_string(axis.size);
    return axis.label.empty() ? size : text(axis.label, '=', size);
  });
}

std::string to_string(const OpenShape& shape) {
  const std::string batch = to_string(shape.batch);
  const std::string input = to_string(shape.input);
  const std::string all =
      text(batch, batch.empty() ? "" : "|", input, input.empty() ? "" : "->", to_string(shape.output));
  return all.empty() ? "scalar" : all;
}

std::string to_string(const Shape& shape) { return to_string(OpenShape::exactly(shape)); }

}  // namespace graft
