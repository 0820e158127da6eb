#pragma once

#include "models/export/onnx/net.h"
#include "models/export/onnx/statement.h"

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
  /// other. So a series of writes becomes one Concat. The number is what the part was meant to be joined
  /// with, if anything.
  bool append(const Value& part, size_t axis, const Size& start, std::optional<double> onto);

 private:
  Size appended_length() const;

  Type type_;
  Sizes sizes_;
  std::optional<Value> whole_;
  double background_ = 0;
  size_t axis_ = 0;
  Values parts_;
};

/// The state of a translation: the net so far, and what each tensor holds.
struct Context {
  detail::GraphState& state;
  Net net;
  Collapsed collapsed;
  std::map<TensorId, Variable> variables;
  /// A scan's carries as they were when the step began. The step reads these, whatever it has written.
  std::map<TensorId, Value> entering;

  /// A stored tensor starts with its present value.
  Variable& variable(TensorId id);
  Value read(TensorId id, const Sizes& view);
};

Type type_of(ElementType type);

}  // namespace graft::to_onnx
