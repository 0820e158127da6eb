#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "framework/compile/passes.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::compile {
namespace {

using namespace ir;

bool is_constant(const Expr& expr) { return expr.op == Op::constant; }

// Whether the expression is 0 wherever `gate` is, even next to NaN.
bool vanishes_with(const Expr& expr, const Expr& gate) {
  const auto vanishes = [&](size_t arg) { return vanishes_with(expr.args[arg], gate); };
  const auto is_plain = [&](size_t arg) {
    return is_constant(expr.args[arg]) && std::isnormal(expr.args[arg].number);
  };
  switch (expr.op) {
    case Op::neg:
    case Op::nonzero_mul:
      return vanishes(0);
    case Op::relu_gate:
    case Op::nonzero_gate:
      return vanishes(1);
    case Op::mul:
      return (is_plain(1) && vanishes(0)) || (is_plain(0) && vanishes(1));
    case Op::div:
      return is_plain(1) && vanishes(0);
    case Op::select:
      return vanishes(1) && vanishes(2);
    default:
      return expr.is_constant(0) || expr == gate;
  }
}

// The argument that the expression equals, if there is one.
std::optional<size_t> same_as_argument(const Expr& expr) {
  const auto is = [&](size_t arg, double number) { return expr.args[arg].is_constant(number); };
  const auto unless_neutral = [&](double neutral, bool commutes) -> std::optional<size_t> {
    if (is(1, neutral)) return 0;
    return commutes && is(0, neutral) ? std::optional<size_t>(1) : std::nullopt;
  };
  const auto second_if = [](bool holds) { return holds ? std::optional<size_t>(1) : std::nullopt; };
  switch (expr.op) {
    case Op::identity:
    case Op::first:
      return 0;
    case Op::second:
      return 1;
    case Op::add:
      return unless_neutral(0, true);
    case Op::sub:
      return unless_neutral(0, false);
    case Op::mul:
    case Op::nonzero_mul:
      return unless_neutral(1, true);
    case Op::div:
    case Op::pow:
      return unless_neutral(1, false);
    case Op::max:
      return unless_neutral(-INFINITY, true);
    case Op::min:
      return unless_neutral(INFINITY, true);
    case Op::relu_gate:
      return second_if(is_constant(expr.args[0]) && expr.args[0].number > 0);
    case Op::nonzero_gate:
      return second_if(is_constant(expr.args[0]) ? !is(0, 0) : vanishes_with(expr.args[1], expr.args[0]));
    case Op::select:
      return is_constant(expr.args[0]) ? std::optional<size_t>(is(0, 0) ? 2 : 1) : std::nullopt;
    default:
      return std::nullopt;
  }
}

void fold_small_power(Expr& expr) {
  if (expr.op != Op::pow || !is_constant(expr.args[1]) || expr.args[0].op != Op::load) return;
  const Expr base = expr.args[0];
  const double exponent = expr.args[1].number;
  const bool on_integers = expr.on_integers;
  const auto times_base = [&](const Expr& factor) {
    return on_integers ? call_on_integers(Op::mul, factor, base) : call(Op::mul, factor, base);
  };
  if (exponent == 2) expr = times_base(base);
  if (exponent == 3) expr = times_base(times_base(base));
  if (exponent == -1 && !on_integers) expr = call(Op::div, constant(1), base);
}

// An integer result that overflows is left for the run to report.
void fold_operation_on_constants(Expr& expr) {
  const auto in_its_type = [&](double number) -> double {
    return expr.on_integers ? number : static_cast<float>(number);
  };
  std::array<double, 3> args{};
  for (size_t i = 0; i < expr.args.size(); ++i) args.at(i) = in_its_type(expr.args[i].number);
  const double result = in_its_type(op_info(expr.op).apply(args[0], args[1], args[2]));
  if (!expr.on_integers) {
    expr = constant(result);
  } else if (fits_integer(result)) {
    expr = constant(to_integer(result));
  }
}

}  // namespace

void fold_constants(Assignment& assignment, const Nodes& nodes) {
  const bool stores_float_as_integer =
      holds_integers(nodes[assignment.target.node].type) && !gives_integer(assignment.value, nodes);
  map(assignment.value, [&](Expr& expr) {
    if (expr.args.empty()) return;
    if (std::ranges::all_of(expr.args, is_constant)) {
      fold_operation_on_constants(expr);
    } else if (const auto kept = same_as_argument(expr)) {
      // An argument that skips iterations, or checks an index, matters even if its value does not.
      const auto matters = [&](const Expr& arg) {
        return &arg != &expr.args[*kept] && ir::reduce(arg, false, [&](bool found, const Subscript& each) {
          return found || is_checked(each, assignment.space);
        });
      };
      if (std::ranges::none_of(expr.args, matters)) expr = Expr(std::move(expr.args[*kept]));
    } else {
      fold_small_power(expr);
    }
  });
  // `ids * 1.0` is `ids` to every consumer that rounds it, which a store to integers does not.
  if (!stores_float_as_integer || !gives_integer(assignment.value, nodes)) return;
  assignment.value = call(Op::identity, std::move(assignment.value));
  if (is_constant(assignment.value.args[0])) fold_operation_on_constants(assignment.value);
}

void fold_constants(Program& program) {
  map(program.code, [&](Assignment& assignment) { fold_constants(assignment, program.nodes); });
}

}  // namespace graft::compile
