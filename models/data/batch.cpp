#include "models/data/batch.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/io/dims.h"
#include "models/data/dataset.h"

namespace graft {

std::span<const std::byte> FieldValues::bytes() const {
  return holds_floats(field.type) ? std::as_bytes(std::span(floats)) : std::as_bytes(std::span(ints));
}

Batch::Batch(const Dataset& data) : data_(&data) {
  for (const Field& field : data.fields()) {
    const auto has_this_name = [&](const FieldValues& other) { return other.field.name == field.name; };
    if (std::ranges::any_of(fields_, has_this_name))
      throw Error(text("the data set has two fields named '", field.name, '\''));
    if (field.type != type_of_32_bits(field.type)) {
      throw Error(text("the field '", field.name, "' cannot be of type ", to_string(field.type),
                       ": a batch holds f32 or i32"));
    }
    fields_.push_back({.field = field});
  }
}

void Batch::load(std::span<const int64_t> samples, uint64_t key, int64_t least_length) {
  require_samples(*data_, samples);
  size_ = std::ssize(samples);
  least_length_ = least_length;
  for (FieldValues& values : fields_) values.dims.clear();  // No dims: not yet written.
  data_->fill(*this, samples, key);
  for (const FieldValues& values : fields_) {
    if (values.dims.empty())
      throw Error(text("the data set did not fill its field '", values.field.name, '\''));
  }
}

std::span<float> Batch::floats(std::string_view field, std::initializer_list<int64_t> varying_dims) {
  return prepare(field, ElementType::f32, varying_dims).floats;
}

std::span<int32_t> Batch::ints(std::string_view field, std::initializer_list<int64_t> varying_dims) {
  return prepare(field, ElementType::i32, varying_dims).ints;
}

size_t Batch::index_of(std::string_view field) const {
  for (size_t index = 0; index < fields_.size(); ++index) {
    if (fields_[index].field.name == field) return index;
  }
  throw Error(text("the data set has no field '", field, "'; it has ",
                   join(fields_, ", ", [](const FieldValues& values) { return values.field.name; })));
}

FieldValues& Batch::prepare(std::string_view field, ElementType type, std::span<const int64_t> varying_dims) {
  FieldValues& values = fields_[index_of(field)];
  if (type != values.field.type) {
    throw Error(
        text("the field '", field, "' holds ", holds_floats(type) ? "ints, not floats" : "floats, not ints"));
  }
  if (!values.dims.empty() && varying_dims.empty()) return values;

  const auto needed = std::ranges::count(values.field.dims, Field::varying);
  if (needed != std::ssize(varying_dims)) {
    throw Error(text("the field '", field, "' has ", needed, " varying dims, but was given ",
                     varying_dims.size(), " sizes"));
  }
  values.dims.assign(1, size_);
  auto chosen = varying_dims.begin();
  for (const int64_t dim : values.field.dims) values.dims.push_back(dim == Field::varying ? *chosen++ : dim);
  const int64_t count = checked_count(values.dims, field);
  values.floats.assign(holds_floats(type) ? count : 0, 0);
  values.ints.assign(holds_integers(type) ? count : 0, 0);
  return values;
}

}  // namespace graft
