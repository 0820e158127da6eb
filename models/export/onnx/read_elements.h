#pragma once

#include "models/export/onnx/space.h"

namespace graft::to_onnx {

/// Reads tensors for one part of a statement, and notes the iterations that padding skips.
class Reads {
 public:
  explicit Reads(const Space& space) : space_(space) {}

  const Space& space() const { return space_; }

  /// Slices and reshapes where that is enough, and gathers otherwise.
  Spread load(const Access& access);
  /// The same, from other elements than the tensor's.
  Spread load(const Access& access, Value elements);

  Spread position(const Position& position);
  /// Where the element is in the flattened tensor.
  Spread address(const Access& access);

  /// Whether anything read so far skips iterations.
  bool skips() const { return is_inside_.has_value(); }
  /// The value, but the other in skipped iterations.
  Spread masked(const Spread& value, const Spread& other) const;

 private:
  /// The subscript's position, held on its axis in skipped iterations.
  Spread index(const Subscript& subscript);
  Spread gather(const Value& elements, size_t axis, const Spread& index) const;

  const Space& space_;
  std::optional<Spread> is_inside_;
};

}  // namespace graft::to_onnx
