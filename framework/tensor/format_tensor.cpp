#include "framework/base/error.h"
#include "framework/ir/access.h"
#include "framework/tensor/tensor.h"

namespace graft {
namespace {

// A long axis is cut short: [0, 1, 2, ..., 97, 98, 99].
constexpr int64_t shown_at_each_end = 3;
constexpr int64_t longest_shown_whole = 9;

template <class Element>
std::string nested(std::span<const Element> values, const ir::Extents& dims, size_t axis) {
  if (axis == dims.size()) return text(values[0]);
  const int64_t extent = dims[axis];
  const int64_t stride = ir::row_major_strides(dims)[axis];
  std::vector<std::string> items;
  for (int64_t i = 0; i < extent; ++i) {
    if (i == shown_at_each_end && extent > longest_shown_whole) {
      items.emplace_back("...");
      i = extent - shown_at_each_end;
    }
    items.push_back(nested(values.subspan(static_cast<size_t>(i * stride)), dims, axis + 1));
  }
  const bool is_last_axis = axis + 1 == dims.size();
  const std::string separator = is_last_axis ? ", " : ",\n" + std::string(axis + 1, ' ');
  return text('[', join(items, separator), ']');
}

template <class Element>
std::string with_heading(const std::string& name, const Shape& shape, std::span<const Element> values) {
  if (shape.elements() != values.size())
    throw Error(text('\'', name, "' of shape ", to_string(shape), " cannot have ", values.size(), " values"));
  return text(name, "  ", to_string(shape), '\n', nested(values, shape.dims(), 0));
}

}  // namespace

std::string format_tensor(const std::string& name, const Shape& shape, std::span<const float> values) {
  return with_heading(name, shape, values);
}

std::string format_tensor(const std::string& name, const Shape& shape, std::span<const int32_t> values) {
  return with_heading(name, shape, values);
}

std::string format_tensor(const std::string& name, const Shape& shape, std::span<const int64_t> values) {
  return with_heading(name, shape, values);
}

std::string to_string(const Tensor& tensor) {
  if (holds_floats(tensor.type())) return format_tensor(tensor.name(), tensor.shape(), tensor.read());
  return format_tensor(tensor.name(), tensor.shape(), tensor.read_integers());
}

}  // namespace graft
