// Computes operations on constants, drops those that change nothing, and multiplies small powers out.
//
//   y = (2 * 3) * pow(x, 2) + 0      =>      y = 6 * (x * x)
//
// It keeps NaN and infinity as they would come, so `0 * x` stays.
//
// Needs: nothing.

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "framework/base/elements.h"
#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/i64_ops.h"
#include "framework/ir/integers.h"

namespace graft::compile {
namespace {

using namespace ir;

// Multiplying or dividing 0 by such a number gives 0.
bool is_normal_constant(const Expr& expr) { return expr.is_constant() && std::isnormal(expr.number); }

// Whether the expression is 0 wherever `gate` is, even next to NaN.
bool vanishes_with(const Expr& expr, const Expr& gate) {
  const auto vanishes = [&](const Expr& part) { return vanishes_with(part, gate); };
  switch (expr.op) {
    case Op::neg:
      return vanishes(expr.operand());
    case Op::nonzero_mul:
      return vanishes(expr.left());
    case Op::relu_gate:
    case Op::nonzero_gate:
      return vanishes(expr.right());
    case Op::mul:
      return (is_normal_constant(expr.right()) && vanishes(expr.left())) ||
             (is_normal_constant(expr.left()) && vanishes(expr.right()));
    case Op::div:
      return is_normal_constant(expr.right()) && vanishes(expr.left());
    case Op::select:
      return vanishes(expr.if_true()) && vanishes(expr.if_false());
    default:
      return expr.is_constant(0) || expr == gate;
  }
}

// Whether `nonzero_gate(gate, value)` is just the value.
bool gate_changes_nothing(const Expr& gate, const Expr& value) {
  return gate.is_constant() ? gate.number != 0 : vanishes_with(value, gate);
}

// The x of `x - 0`, or null.
const Expr* left_of_neutral(const Expr& expr, double neutral) {
  return expr.right().is_constant(neutral) ? &expr.left() : nullptr;
}

// The x of `x + 0` or `0 + x`, or null.
const Expr* beside_neutral(const Expr& expr, double neutral) {
  if (const Expr* left = left_of_neutral(expr, neutral)) return left;
  return expr.left().is_constant(neutral) ? &expr.right() : nullptr;
}

// The argument that the expression always equals, or null.
const Expr* equal_argument(const Expr& expr) {
  switch (expr.op) {
    case Op::identity:
      return &expr.operand();
    case Op::first:
      return &expr.left();
    case Op::second:
      return &expr.right();
    case Op::add:
      return beside_neutral(expr, 0);
    case Op::sub:
      return left_of_neutral(expr, 0);
    case Op::mul:
    case Op::nonzero_mul:
      return beside_neutral(expr, 1);
    case Op::div:
    case Op::pow:
      return left_of_neutral(expr, 1);
    case Op::max:
      return beside_neutral(expr, -INFINITY);
    case Op::min:
      return beside_neutral(expr, INFINITY);
    case Op::relu_gate:
      return expr.left().is_constant() && expr.left().number > 0 ? &expr.right() : nullptr;
    case Op::nonzero_gate:
      return gate_changes_nothing(expr.left(), expr.right()) ? &expr.right() : nullptr;
    case Op::select:
      if (!expr.condition().is_constant()) return nullptr;
      return expr.condition().number != 0 ? &expr.if_true() : &expr.if_false();
    default:
      return nullptr;
  }
}

// An argument that skips iterations, or checks an index, matters even if its value does not.
void drop_other_arguments(Expr& expr, const Expr& kept, const Extents& space) {
  const auto checks = [&](const Subscript& subscript) { return is_checked(subscript, space); };
  for (const Expr& argument : expr.args) {
    if (&argument != &kept && any_part(argument, checks)) return;
  }
  const auto position_of_kept = &kept - expr.args.data();
  Expr argument = std::move(expr.args[position_of_kept]);
  expr = std::move(argument);
}

// The base is repeated, so it must be no more than a load.
void fold_small_power(Expr& expr) {
  if (expr.op != Op::pow || !expr.left().is_load() || !expr.right().is_constant()) return;
  const Expr base = expr.left();
  const double exponent = expr.right().number;
  const bool on_integers = expr.on_integers;
  const bool is_i64 = expr.is_i64;
  const auto times_base = [&](const Expr& factor) {
    return Expr{.op = Op::mul, .args = {factor, base}, .on_integers = on_integers, .is_i64 = is_i64};
  };
  if (exponent == 2) expr = times_base(base);
  if (exponent == 3) expr = times_base(times_base(base));
  if (exponent == -1 && !on_integers) expr = call(Op::div, constant(1), base);
}

void fold_operation_on_i64(Expr& expr) {
  std::array<int64_t, 3> numbers{};
  for (size_t i = 0; i < expr.args.size(); ++i) {
    const ExactNumber number = exact_number(expr.args[i]);
    if (!holds_exactly(ElementType::i64, number)) return;  // A condition may be any float.
    numbers.at(i) = static_cast<int64_t>(number);
  }
  const auto [a, b, c] = numbers;
  const i64::Result result = i64::apply(expr.op, a, b, c);
  if (result.exists) expr = integer_constant(result.value);
}

// An integer result that overflows, or a division of integers by 0, is left for the run to report.
void fold_operation_on_constants(Expr& expr) {
  if (expr.is_i64) return fold_operation_on_i64(expr);
  const auto in_its_type = [&](ExactNumber number) -> double {
    return expr.on_integers ? static_cast<double>(number) : static_cast<float>(number);
  };
  std::array<double, 3> numbers{};
  for (size_t i = 0; i < expr.args.size(); ++i) numbers.at(i) = in_its_type(exact_number(expr.args[i]));
  const auto [a, b, c] = numbers;
  const double result = in_its_type(op_info(expr.op).apply(a, b, c));
  if (!expr.on_integers) {
    expr = constant(result);
  } else if (fits_integer(result)) {
    expr = constant(to_integer(result));
  }
}

// Its arguments are folded already.
void fold_operation(Expr& expr, const Extents& space) {
  if (expr.args.empty()) return;
  if (std::ranges::all_of(expr.args, [](const Expr& argument) { return argument.is_constant(); })) {
    fold_operation_on_constants(expr);
  } else if (const Expr* kept = equal_argument(expr)) {
    drop_other_arguments(expr, *kept, space);
  } else {
    fold_small_power(expr);
  }
}

}  // namespace

void fold_constants(Assignment& assignment, const Nodes& nodes) {
  Expr& value = assignment.value;
  const bool stores_float_as_integer =
      holds_integers(nodes[assignment.target.node].type) && !gives_integer(value, nodes);
  map(value, [&](Expr& expr) { fold_operation(expr, assignment.space); });

  // `ids * 1.0` rounds ids to f32, and has become `ids`. An operation on floats would round them anyway, but
  // a store to integers does not. So there an `identity` on floats brings the rounding back.
  if (stores_float_as_integer && gives_integer(value, nodes)) {
    value = call(Op::identity, std::move(value));
    if (value.operand().is_constant()) fold_operation_on_constants(value);
  }
}

void fold_constants(Program& program) {
  map(program.code, [&](Assignment& assignment) { fold_constants(assignment, program.nodes); });
}

}  // namespace graft::compile
