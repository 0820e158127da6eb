#include "models/export/onnx/evaluate.h"

#include <limits>

#include "framework/base/error.h"
#include "framework/ir/integers.h"
#include "models/export/onnx/functions.h"
#include "models/export/onnx/layout.h"

namespace graft::to_onnx {
namespace {

using ir::Op;

// Graft's random numbers are never 0, which ONNX's can be.
Spread draw(const Formula& formula, Reads& reads) {
  Net& net = reads.space().net();
  const Value like = expand(net, net.number(0), formula.access.view());
  const Value numbers = net.add_here(
      "RandomUniformLike", like,
      {{"low", std::numeric_limits<float>::min()}, {"seed", static_cast<float>(formula.number)}});
  return reads.load(formula.access, numbers);
}

}  // namespace

Spread compute(const Space& space, Op op, std::vector<Spread> args, Type type) {
  if (op == Op::identity || op == Op::first) return args[0];
  if (op == Op::second) return args[1];
  const auto where = [&](const Spread& condition, const Spread& yes, const Spread& no) {
    return space.apply("Where", {space.as(Type::boolean, condition), yes, no});
  };
  const Spread condition = args[0];
  for (Spread& arg : args) arg = space.as(type, arg);
  const bool on_floats = type == Type::f32;
  const auto node = [&](const std::string& name) { return space.apply(name, args); };
  const auto test = [&](const std::string& name) { return space.apply(name, args, Type::boolean); };
  const Spread zero{typed_number(space.net(), 0, type), {}};

  // clang-format off
  switch (op) {
    case Op::neg: return node("Neg");
    case Op::abs: return node("Abs");
    case Op::sign: return node("Sign");
    case Op::floor: return on_floats ? node("Floor") : args[0];
    case Op::relu: return on_floats ? node("Relu") : space.apply("Max", {args[0], zero});
    case Op::sqrt: return node("Sqrt");
    case Op::exp: return node("Exp");
    case Op::expm1: return expm1_of(space, args[0]);
    case Op::log: return node("Log");
    case Op::log1p: return log1p_of(space, args[0]);
    case Op::tanh: return tanh_of(space, args[0]);
    case Op::sigmoid: return sigmoid_of(space, args[0]);
    case Op::erf: return node("Erf");
    case Op::sin: return node("Sin");
    case Op::cos: return node("Cos");
    case Op::add: return node("Add");
    case Op::sub: return node("Sub");
    case Op::mul: return node("Mul");
    case Op::div: return node("Div");
    case Op::pow: return node("Pow");
    case Op::max: return node("Max");
    case Op::min: return node("Min");
    case Op::relu_gate: return where(compute(space, Op::greater, {condition, zero}, Type::f32), args[1], zero);
    case Op::nonzero_gate: return where(condition, args[1], zero);
    case Op::nonzero_mul: return where(condition, node("Mul"), zero);
    case Op::less: return test("Less");
    case Op::less_equal: return test("LessOrEqual");
    case Op::greater: return test("Greater");
    case Op::greater_equal: return test("GreaterOrEqual");
    case Op::equal: return test("Equal");
    case Op::not_equal: return space.apply("Not", {test("Equal")});
    case Op::select: return where(condition, args[1], args[2]);
    case Op::mul_add: return space.apply("Add", {space.apply("Mul", {args[0], args[1]}), args[2]});
    default: throw InternalError(text("ONNX export does not know '", ir::op_info(op).name, '\''));
  }
  // clang-format on
}

Spread evaluate(const Formula& formula, Reads& reads) {
  const Space& space = reads.space();
  if (formula.op == Op::constant)
    return formula.size ? space.size(*formula.size) : space.number(formula.number);
  if (formula.op == Op::load) return reads.load(formula.access);
  if (formula.op == Op::position) return reads.position(formula.position);
  if (formula.op == Op::random) return draw(formula, reads);
  std::vector<Spread> args;
  const Type type = formula.on_integers ? Type::i64 : Type::f32;
  for (size_t i = 0; i < formula.args.size(); ++i) {
    const Formula& arg = formula.args[i];
    const bool is_integer = formula.on_integers && ir::is_value_argument(formula.op, i);
    args.push_back(is_integer ? evaluate_as(type, arg, reads) : evaluate(arg, reads));
  }
  return compute(space, formula.op, std::move(args), type);
}

Spread evaluate_as(Type type, const Formula& formula, Reads& reads) {
  const Space& space = reads.space();
  if (formula.is_number()) return {typed_number(space.net(), formula.number, type), {}};
  return space.as(type, evaluate(formula, reads));
}

}  // namespace graft::to_onnx
