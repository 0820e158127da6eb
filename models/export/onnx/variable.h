#pragma once

#include <optional>
#include <utility>

#include "models/export/onnx/net.h"

namespace graft::to_onnx {

/// What a tensor holds at one point of the code. ONNX's values never change, so each write makes a new one.
class Variable {
 public:
  Variable(Type type, Sizes sizes) : type_(type), sizes_(std::move(sizes)) {}

  Type type() const { return type_; }
  const Sizes& sizes() const { return sizes_; }
  /// The number that every element is, if nothing has been written since a fill. It starts as 0.
  std::optional<double> uniform() const;

  Value value(Net& net) const;
  void set(Net& net, const Value& value);
  void fill(double number);

  /// Takes a part that starts on this axis where the last one ended, or at 0 after a fill, and refuses any
  /// other. So a series of writes becomes one Concat. A part that is to be accumulated is taken only where
  /// the elements hold `onto`, the accumulator's neutral value.
  bool append(const Value& part, size_t axis, const Size& start, std::optional<double> onto);

 private:
  Size appended_length() const;

  Type type_;
  Sizes sizes_;
  // It is `whole_`, or else `parts_` in a row along `axis_` and `background_` after them.
  std::optional<Value> whole_;
  double background_ = 0;
  size_t axis_ = 0;
  Values parts_;
};

}  // namespace graft::to_onnx
