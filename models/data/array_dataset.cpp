#include "models/data/array_dataset.h"

#include <algorithm>
#include <array>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/io/dims.h"

namespace graft {
namespace {

Field field_of(const ArrayField& array) {
  const std::vector<int64_t>& dims = array.values.dims();
  if (dims.empty()) throw Error(text("the field '", array.name, "' has no axis to count its samples"));
  const std::vector<int64_t> row_dims(dims.begin() + 1, dims.end());
  Field field{.name = array.name,
              .type = array.type.value_or(type_of_32_bits(array.values.type())),
              .dims = array.dims.value_or(row_dims)};
  if (checked_count(field.dims, field.name) != checked_count(row_dims, field.name)) {
    throw Error(text("the field '", field.name, "' has rows of ", dims_text(row_dims),
                     ", which cannot become ", dims_text(field.dims)));
  }
  const int64_t scalings = std::ssize(array.column_scalings);
  if (scalings != 0 && scalings != checked_count(row_dims, field.name)) {
    throw Error(text("the field '", field.name, "' has rows of ", dims_text(row_dims), ", and ", scalings,
                     " scalings"));
  }
  return field;
}

template <class Number>
void read_rows(const Array& array, std::span<const int64_t> samples, std::span<Number> out) {
  constexpr size_t rows_ahead = 2;  // Shuffled rows lie far apart, and each would wait for memory.
  for (size_t row = 0; row < samples.size(); ++row) {
    const int64_t width = std::ssize(out) / std::ssize(samples);
    if (row + rows_ahead < samples.size()) array.prefetch(samples[row + rows_ahead] * width, width);
    array.read(samples[row] * width, out.subspan(row * width, width));
  }
}

// In f64, a piece at a time, so that filling a batch allocates nothing.
void read_scaled_row(const ArrayField& array, int64_t sample, std::span<float> out) {
  std::array<double, 64> room{};
  for (size_t first = 0; first < out.size(); first += room.size()) {
    const std::span<double> piece = std::span(room).first(std::min(room.size(), out.size() - first));
    array.values.read(static_cast<int64_t>(sample * out.size() + first), piece);
    for (size_t i = 0; i < piece.size(); ++i)
      out[first + i] = static_cast<float>(array.column_scalings[first + i].apply(piece[i]));
  }
}

void standardise(std::span<float> values, const Scaling& scaling) {
  if (scaling == Scaling{}) return;
  const auto mean = static_cast<float>(scaling.mean);
  const auto factor = static_cast<float>(1 / scaling.deviation);
  for (float& value : values) value = (value - mean) * factor;
}

class ArrayDataset final : public Dataset {
 public:
  explicit ArrayDataset(std::vector<ArrayField> arrays) : arrays_(std::move(arrays)) {
    if (arrays_.empty()) throw Error("a data set needs at least one field");
    for (const ArrayField& array : arrays_) {
      fields_.push_back(field_of(array));
      if (array.values.dims()[0] != size()) {
        throw Error(text("the field '", array.name, "' has ", array.values.dims()[0], " samples, but '",
                         arrays_[0].name, "' has ", size()));
      }
    }
  }

  int64_t size() const override { return arrays_[0].values.dims()[0]; }
  std::vector<Field> fields() const override { return fields_; }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    for (size_t index = 0; index < arrays_.size(); ++index) {
      const ArrayField& array = arrays_[index];
      if (holds_integers(fields_[index].type)) {
        read_rows(array.values, samples, batch.ints(array.name));
      } else if (const size_t width = array.column_scalings.size(); width > 0) {
        const std::span<float> values = batch.floats(array.name);
        for (size_t row = 0; row < samples.size(); ++row)
          read_scaled_row(array, samples[row], values.subspan(row * width, width));
      } else {
        const std::span<float> values = batch.floats(array.name);
        read_rows(array.values, samples, values);
        standardise(values, array.scaling);
      }
    }
  }

 private:
  std::vector<ArrayField> arrays_;
  std::vector<Field> fields_;
};

}  // namespace

SharedDataset array_dataset(std::vector<ArrayField> fields) {
  return std::make_shared<ArrayDataset>(std::move(fields));
}

}  // namespace graft
