#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "framework/base/copied_on_move.h"
#include "framework/base/element_type.h"
#include "framework/base/exact_number.h"
#include "framework/base/text.h"
#include "framework/shape/shape.h"

namespace graft {

class Graph;
class Place;

namespace detail {
struct GraphState;
struct Internals;
using TensorId = size_t;
/// All handles to one tensor share this, so its use count tells whether any is left.
using Anchor = std::shared_ptr<const std::weak_ptr<GraphState>>;
}  // namespace detail

/// Whether a tensor has a gradient. `if_needed` gives it one if an operand has one.
enum class GradSpec : uint8_t { if_needed, require, prohibit };

enum class TensorKind : uint8_t {
  computed,   ///< By its forward code, anew in each routine that uses it.
  input,      ///< Bound to the caller's memory at each run.
  constant,   ///< Stored in the graph, like the next two.
  parameter,  ///< Trained.
  state,      ///< Assigned to by code, or by the caller between runs.
};

/// Which checkpoints hold a stored tensor.
enum class Saved : uint8_t { with_model, with_training, never };

/// A cheap handle to a value that a graph knows how to compute. Writing a tensor computes nothing: the tensor
/// carries its forward code and, if it is differentiable, its backprop code. It does not keep its graph
/// alive. A tensor without a declared name lives as long as a handle, code or another tensor needs it.
class Tensor {
 public:
  /// No tensor: what an optional operand defaults to.
  Tensor() = default;
  // Only a variable can be given another handle, so `a + b = c` does not compile.
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & noexcept = default;
  ~Tensor() = default;

  explicit operator bool() const { return id_ != none; }
  /// Whether both handles lead to one tensor.
  bool is(const Tensor& other) const;

  Graph graph() const;
  TensorKind kind() const;
  ElementType type() const;

  /// The name that it was given, or else one derived from its operator and operands: "relu(fc1)".
  std::string name() const;
  /// Names a computed tensor, for plans, dumps and errors.
  Tensor named(std::string name) const;
  Where where() const;

  /// Asking for the shape fixes the shapes of the parameters behind it, from the uses that they have so far.
  Shape shape() const;
  Sizes sizes() const { return shape().sizes(); }
  size_t rank() const { return shape().rank(); }
  Size size(int axis) const;
  /// Throws if a size is a symbol.
  std::vector<int64_t> dims() const { return shape().dims(); }

  bool has_grad() const;
  /// Routines that are compiled while a parameter is frozen do no work for its gradient.
  void freeze(bool frozen = true) const;
  bool is_frozen() const;

  /// The value and the gradient, as operands of assignment code.
  Place value(Where where = Where::current()) const;
  Place grad(Where where = Where::current()) const;
  /// Where an operator writes this state's next value, which later code sees as its value.
  Place staged(Where where = Where::current()) const;
  /// Declares zeroed training state of this tensor's shape, called "<this tensor's name>.<name>".
  Tensor state(const std::string& name, Where where = Where::current()) const;

  // The rest is for stored tensors: constants, parameters and state. Routine::read gives computed ones.

  Saved saved() const;
  /// The type in which it holds its values now. That is `type()`, but for a frozen parameter that was loaded
  /// from bf16 or f16, which stays so until it is trained, changed or asked for its memory.
  ElementType stored_type() const;
  /// Has a frozen parameter that has no values yet hold them as bf16 or f16. Its initializer's are rounded.
  void store_as(ElementType narrow) const;

  /// The memory itself, row-major, as `type()`. It stays where it is for the life of the tensor.
  std::span<std::byte> bytes() const;
  /// The same, for a caller that is about to write all of it. A tensor that has no values yet is spared its
  /// initializer.
  std::span<std::byte> bytes_to_overwrite() const;
  std::span<float> floats() const;
  std::span<int32_t> integers() const;
  std::span<int64_t> integers64() const;
  std::span<float> grad_floats() const;

  /// A copy as floats, which round integers past 2^24.
  std::vector<float> read() const;
  std::vector<float> read_grad() const;
  void write(std::span<const float> values) const;
  void write(std::initializer_list<float> values) const { write(std::span(values.begin(), values.size())); }
  /// Exact copies from and to integers or bools of any type. Throws at a value that the type cannot hold.
  std::vector<int64_t> read_integers() const;
  void write_integers(std::span<const int64_t> values) const;
  /// The only element, of any type. It rounds an i64 past 2^53.
  double item() const;
  /// Sets every element, of any type.
  void fill(ExactNumber value) const;

 private:
  friend detail::Internals;
  static constexpr detail::TensorId none = -1;

  CopiedOnMove<detail::Anchor> anchor_;
  detail::TensorId id_ = none;
};

/// A stored tensor with its name, axes and values, nested in brackets. Long axes are cut short.
std::string to_string(const Tensor& tensor);

/// The same for any values.
std::string format_tensor(const std::string& name, const Shape& shape, std::span<const float> values);
std::string format_tensor(const std::string& name, const Shape& shape, std::span<const int32_t> values);
std::string format_tensor(const std::string& name, const Shape& shape, std::span<const int64_t> values);

}  // namespace graft
