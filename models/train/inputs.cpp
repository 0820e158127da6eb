#include "models/train/inputs.h"

#include <algorithm>

#include "framework/base/error.h"
#include "models/data/packed.h"

namespace graft {
namespace {

// "length", "length2", ...
Size varying_size(const Field& field, int64_t ordinal) {
  return Graph::size(ordinal == 1 ? field.varying_name : text(field.varying_name, ordinal));
}

Shape shape_of(const Field& field) {
  const int64_t all_varying = std::ranges::count(field.dims, Field::varying);
  int64_t varying_so_far = 0;
  Shape shape{.batch = {Inputs::samples()}};
  for (const int64_t dim : field.dims) {
    const bool is_batch_axis = field.type == ElementType::i32 || varying_so_far < all_varying;
    Row& row = is_batch_axis ? shape.batch : shape.output;
    if (dim == Field::varying) {
      ++varying_so_far;
      row.emplace_back(varying_size(field, varying_so_far));
    } else {
      row.emplace_back(dim);
    }
  }
  return shape;
}

Tensor input_for(const Graph& graph, const Field& field) {
  const Shape shape = shape_of(field);
  Tensor known = graph.find(field.name);
  const bool is_input = known && known.kind() == TensorKind::input;
  if (is_input && known.type() == field.type && known.shape() == shape) return known;
  return field.type == ElementType::f32 ? graph.input(field.name, shape) : graph.labels(field.name, shape);
}

}  // namespace

Inputs::Inputs(const Graph& graph, const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    names_.push_back(field.name);
    tensors_.push_back(input_for(graph, field));
  }
}

const Tensor& Inputs::operator[](std::string_view field) const {
  const auto found = std::ranges::find(names_, field);
  if (found == names_.end())
    throw Error(text("the data set has no field '", field, "'; it has ", join(names_, ", ")));
  return tensors_[found - names_.begin()];
}

bool Inputs::has(std::string_view field) const { return std::ranges::count(names_, field) > 0; }

Packing Inputs::packing(const std::string& tokens) const {
  const PackingFields names(tokens);
  if (!has(names.slots)) return {};
  const Size shared = has(names.start) ? (*this)[names.start].size(1) : Size(0);
  return {(*this)[names.slots], (*this)[names.places], shared};
}

Bindings Inputs::bind(const Batch& batch) {
  bindings_.clear();
  for (size_t i = 0; i < names_.size(); ++i) {
    const FieldValues& values = batch[names_[i]];
    if (values.field.type == ElementType::f32) {
      bindings_.emplace_back(tensors_[i], values.floats, values.dims);
    } else {
      bindings_.emplace_back(tensors_[i], values.ints, values.dims);
    }
  }
  return {bindings_};
}

}  // namespace graft
