#pragma once

#include <initializer_list>

#include "framework/shape/size.h"

namespace graft {

/// A size, and perhaps a label. Two axes that meet must not have different labels.
struct Axis {
  Size size;
  std::string label;
  /// `unsqueeze` made a column of batch axes with it, which asks for NumPy's broadcasting.
  bool makes_column = false;

  // A row is written as a list of sizes.
  Axis(Size length, std::string name = "") : size(std::move(length)), label(std::move(name)) {}
  template <std::integral Number>
  Axis(Number length) : size(length) {}
  bool operator==(const Axis& other) const { return size == other.size && label == other.label; }
};

/// In a parameter's declaration, a size that its uses determine.
inline constexpr int64_t inferred = -1;

using Row = std::vector<Axis>;

/// Three rows of axes, written `batch|input->output` and stored batch, output, input.
/// Axis numbers count in the stored order, and negative ones from its end.
struct Shape {
  Row batch;
  Row input;
  Row output;

  bool operator==(const Shape&) const = default;

  size_t rank() const { return batch.size() + input.size() + output.size(); }
  Row axes() const;
  Sizes sizes() const;
  Size elements() const { return product(sizes()); }
  std::vector<int64_t> dims(const SizeValues& values = {}) const;

  /// The axis number from 0 up. Throws if there is no such axis.
  size_t position(int axis) const;
  /// With that axis replaced by any number of others, in its row.
  Shape replaced(int axis, const Row& axes) const;
  /// With a new axis that gets this number. Between the batch and output rows, it joins the batch.
  Shape inserted(int axis, const Axis& added) const;
  /// Without its first axes.
  Shape after(size_t count) const;
};

/// A row that is inferred if it is left out. `Row{}` declares it empty.
struct OpenRow : std::optional<Row> {
  OpenRow() = default;
  OpenRow(std::initializer_list<Axis> axes) : std::optional<Row>(Row(axes)) {}
  OpenRow(Row axes) : std::optional<Row>(std::move(axes)) {}

  bool operator==(const OpenRow& other) const {
    return has_value() == other.has_value() && (!other || **this == *other);
  }
  /// Whether its number of axes and all their sizes are known.
  bool is_closed() const;
  /// 0 for a row that is unknown.
  size_t known_rank() const { return has_value() ? (*this)->size() : 0; }
};

/// What is known of a shape so far.
struct OpenShape {
  OpenRow batch;
  OpenRow input;
  OpenRow output;

  bool operator==(const OpenShape&) const = default;
  static OpenShape exactly(const Shape& shape) {
    return {.batch = shape.batch, .input = shape.input, .output = shape.output};
  }
  bool is_closed() const { return batch.is_closed() && input.is_closed() && output.is_closed(); }
  Shape closed() const { return {.batch = batch.value(), .input = input.value(), .output = output.value()}; }
  size_t known_rank() const { return batch.known_rank() + input.known_rank() + output.known_rank(); }
};

/// "n|784->256". Unknown rows are "..." and unknown sizes "?".
std::string to_string(const OpenRow& row);
std::string to_string(const OpenShape& shape);
std::string to_string(const Shape& shape);

}  // namespace graft
