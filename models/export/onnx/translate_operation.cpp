// Turns a scalar operation into the node that the table of operations names, or into a formula of several
// nodes where ONNX has none, or has one that runtimes compute too roughly.
//
//   exp(a)               =>      Exp(a)
//   relu_gate(a, b)      =>      Where(Greater(a, 0), b, 0)
#include "models/export/onnx/translate_operation.h"

#include <optional>
#include <string>

#include "framework/base/text.h"
#include "framework/ir/integers.h"
#include "models/export/onnx/casts.h"
#include "models/export/onnx/refusals.h"

namespace graft::to_onnx {
namespace {

using ir::Op;

// log(u) / (u - 1), which is 1 at 1. It is so flat there that the rounding of u does not show (Kahan's
// trick).
Spread log_slope(const Space& space, const Spread& u) {
  const Spread one = space.number(1);
  const Spread slope = space.apply("Div", {space.apply("Log", {u}), space.apply("Sub", {u, one})});
  const Spread is_one = space.apply("Equal", {u, one}, Type::boolean);
  return space.apply("Where", {is_one, one, slope});
}

// From 1 on, the plain formulas lose nothing, and they are right at the infinities.
Spread where_small(const Space& space, const Spread& x, const Spread& small, const Spread& plain) {
  const Spread is_small = space.apply("Less", {space.apply("Abs", {x}), space.number(1)}, Type::boolean);
  return space.apply("Where", {is_small, small, plain});
}

Spread log1p_of(const Space& space, const Spread& x) {
  const Spread sum = space.apply("Add", {x, space.number(1)});
  const Spread small = space.apply("Mul", {x, log_slope(space, sum)});
  return where_small(space, x, small, space.apply("Log", {sum}));
}

Spread expm1_of(const Space& space, const Spread& x) {
  const Spread power = space.apply("Exp", {x});
  const Spread small = space.apply("Div", {x, log_slope(space, power)});
  return where_small(space, x, small, space.apply("Sub", {power, space.number(1)}));
}

// ONNX Runtime's Sigmoid is off by up to 1e-7, which is several times the whole value at -18.
Spread sigmoid_of(const Space& space, const Spread& x) {
  const Spread one = space.number(1);
  const Spread odds_against = space.apply("Exp", {space.apply("Neg", {x})});
  return space.apply("Div", {one, space.apply("Add", {odds_against, one})});
}

// ONNX Runtime's Tanh reaches 1.0000001, which would make sqrt(1 - tanh^2) NaN.
Spread tanh_of(const Space& space, const Spread& x) {
  return space.apply("Clip", {space.apply("Tanh", {x}), space.number(-1), space.number(1)});
}

// Div truncates, and Mod has the divisor's sign. Where their remainders differ, Div has rounded up.
Spread floored_quotient_of(const Space& space, const Spread& a, const Spread& b) {
  const Spread truncated = space.apply("Div", {a, b});
  const Spread rest = space.apply("Sub", {a, space.apply("Mul", {truncated, b})});
  const Spread is_floored = space.apply("Equal", {rest, space.apply("Mod", {a, b})}, Type::boolean);
  return space.apply("Sub", {truncated, space.as(Type::i64, space.apply("Not", {is_floored}))});
}

// `args` are cast to the operation's type. `condition` is the first of them before that, as it may have any.
std::optional<Spread> by_formula(const Space& space, Op op, const std::vector<Spread>& args,
                                 const Spread& condition) {
  const Type type = args[0].value.type;
  const bool on_integers = type == Type::i64;
  const Spread zero{.value = typed_number(space.net(), 0, type)};
  const auto where = [&](const Spread& test, const Spread& yes, const Spread& no) {
    return space.apply("Where", {space.as(Type::boolean, test), yes, no});
  };
  // Floor and Round take no int64, and not every runtime has a Relu that does.
  if ((op == Op::floor || op == Op::round) && on_integers) return args[0];
  if (op == Op::relu && on_integers) return space.apply("Max", {args[0], zero});
  if (op == Op::remainder && on_integers) return space.apply("Mod", args);
  if (op == Op::floor_divide && on_integers) return floored_quotient_of(space, args[0], args[1]);
  switch (op) {
    case Op::expm1:
      return expm1_of(space, args[0]);
    case Op::log1p:
      return log1p_of(space, args[0]);
    case Op::tanh:
      return tanh_of(space, args[0]);
    case Op::sigmoid:
      return sigmoid_of(space, args[0]);
    case Op::relu_gate:
      return where(translate_operation(space, Op::greater, {condition, zero}, Type::f32), args[1], zero);
    case Op::nonzero_gate:
      return where(condition, args[1], zero);
    case Op::nonzero_mul:
      return where(condition, space.apply("Mul", args), zero);
    case Op::not_equal:
      return space.apply("Not", {space.apply("Equal", args, Type::boolean)});
    case Op::select:
      return where(condition, args[1], args[2]);
    case Op::mul_add:
      return space.apply("Add", {space.apply("Mul", {args[0], args[1]}), args[2]});
    default:
      return std::nullopt;
  }
}

[[noreturn]] void refuse_operation(const Space& space, Op op) {
  const detail::GraphState& state = space.context().state;
  const TensorId target = space.statement().target.tensor;
  const TensorId result = state.tensors[target].owner.value_or(target);
  refuse_export(state, result,
                text("uses '", ir::op_info(op).name, "', which ONNX does not have",
                     ir::is_floored_division(op) ? " for floats" : ""));
}

}  // namespace

Spread translate_operation(const Space& space, Op op, std::vector<Spread> args, Type type) {
  if (op == Op::identity || op == Op::first) return args[0];
  if (op == Op::second) return args[1];
  const Spread condition = args[0];
  for (Spread& arg : args) arg = space.as(type, arg);
  if (const std::optional<Spread> result = by_formula(space, op, args, condition)) return *result;

  const std::string node(ir::op_info(op).onnx_node);
  if (node.empty()) refuse_operation(space, op);
  return space.apply(node, args, ir::is_comparison(op) ? Type::boolean : type);
}

}  // namespace graft::to_onnx
