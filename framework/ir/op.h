#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace graft::ir {

/// The scalar operations. A new one takes a name here, a row in the table of op.cpp, and its function for
/// users in tensor/expr.h.
enum class Op : uint8_t {
  // Leaves
  constant,
  load,
  position,  ///< The value of an index.
  random,    ///< Uniform in (0, 1), from a key and a counter.
  // One argument
  identity,
  neg,
  abs,
  sign,
  floor,
  round,    ///< To the nearest integer, and in a tie to the even one.
  to_bf16,  ///< To the nearest float that bf16 holds.
  relu,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  tanh,
  sigmoid,
  erf,
  sin,
  cos,
  // Two arguments
  first,
  second,
  add,
  sub,
  mul,
  div,
  floor_divide,  ///< a / b, rounded down.
  remainder,     ///< What floor_divide leaves. It has the sign of b.
  pow,
  max,
  min,
  relu_gate,     ///< b where a > 0, else 0.
  nonzero_gate,  ///< b where a is not 0, else 0.
  nonzero_mul,   ///< a * b where a is not 0, else 0.
  hadamard,      ///< Row a, column b of Sylvester's Hadamard matrix: 1 or -1.
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  // Three arguments
  select,  ///< b where a is not 0, else c.
  mul_add,
  count,  ///< No operation: how many there are.
};

inline constexpr size_t op_count = static_cast<size_t>(Op::count);
inline constexpr size_t max_arity = 3;

/// The gradient that flows to one argument of an operation, as an expression in the scalar operations. So it
/// can be differentiated again. It is exactly 0 where the result's gradient is 0, even next to NaN.
struct Derivative {
  enum class Kind : uint8_t {
    unstated,  ///< The operation has no such argument.
    expression,
    zero,  ///< The result is flat in this argument, so no gradient flows.
    none,  ///< The operations cannot express it, so deriving backprop through it is an error.
  };

  struct Token {
    enum class Kind : uint8_t { number, argument, result, result_gradient, operation };
    Kind kind = Kind::number;
    uint8_t argument = 0;
    Op operation = Op::constant;
    double number = 0;
  };
  /// Twice what the longest expression so far needs. One that is longer does not compile.
  static constexpr size_t max_tokens = 24;

  Kind kind = Kind::unstated;
  /// The expression in postfix order: `1 - result` is {1, result, sub}.
  std::array<Token, max_tokens> tokens{};
  size_t length = 0;
};

/// What an operation makes of arguments that are all integers.
enum class OnIntegers : uint8_t {
  /// It rounds them to f32, and gives a float.
  as_floats,
  /// It gives the exact integer. `a - b` must, even to be used as a float: rounding a and b could lose it
  /// all.
  exact,
  /// The same, but if the result is only used as a float, it works on floats. `a * b` then cannot overflow.
  exact_if_needed,
  /// It compares them exactly. It gives an integer, 1 or 0, for floats too.
  compares,
};

/// A heavy operation takes several times as long as an addition.
enum class OpCost : uint8_t { light, heavy };

/// Is never defined, so a row of the table that leaves out a member with this default does not compile.
template <class Member>
Member must_be_stated();

/// All that Graft knows of an operation. Vector code that has no formula for it calls `apply` on each lane.
struct OpInfo {
  using Function = double (*)(double a, double b, double c);
  using Derivatives = std::array<Derivative, max_arity>;

  Op op = must_be_stated<Op>();
  /// A word prints as a call, a symbol between its arguments.
  std::string_view name = must_be_stated<std::string_view>();
  size_t arity = must_be_stated<size_t>();
  /// Defines its value, for the interpreter and for folding constants. Null for a leaf.
  Function apply = must_be_stated<Function>();
  /// One for each argument.
  Derivatives derivatives = must_be_stated<Derivatives>();
  OnIntegers on_integers = must_be_stated<OnIntegers>();
  /// The ONNX node that computes the same. Without one, export needs a formula of its own, or refuses.
  std::string_view onnx_node = must_be_stated<std::string_view>();

  /// An argument whose value never reaches the result, such as a condition. Its type does not matter.
  std::optional<size_t> untyped_argument = std::nullopt;
  OpCost cost = OpCost::light;
};

const OpInfo& op_info(Op op);

/// How a statement's right side joins what its left side holds.
enum class Accumulator : uint8_t { set, add, sub, mul, div, pow, relu_gate, max, min };

struct AccumulatorInfo {
  Op op;           ///< new left side = op(left side, right side)
  double neutral;  ///< What a reset writes.
  bool any_order;  ///< Whether colliding indices have a defined result.
};

const AccumulatorInfo& accumulator_info(Accumulator accumulator);

/// What an i32 node holds after it is assigned this value: truncated and saturated, and 0 for NaN.
int32_t to_integer(double value);

}  // namespace graft::ir
