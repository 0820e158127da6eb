#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <graft/compile/passes.h>
#include <graft/ir/assignment.h>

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
  if (exponent == 2) expr = call(Op::mul, base, base);
  if (exponent == 3) expr = call(Op::mul, call(Op::mul, base, base), base);
  if (exponent == -1) expr = call(Op::div, constant(1), base);
}

}  // namespace

void fold_constants(Assignment& assignment) {
  map(assignment.value, [&](Expr& expr) {
    if (expr.args.empty()) return;
    if (std::ranges::all_of(expr.args, is_constant)) {
      std::array<double, 3> args{};
      std::ranges::transform(expr.args, args.begin(),
                             [](const Expr& arg) { return static_cast<float>(arg.number); });
      expr = constant(static_cast<float>(op_info(expr.op).apply(args[0], args[1], args[2])));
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
}

void fold_constants(Program& program) {
  map(program.code, [](Assignment& assignment) { fold_constants(assignment); });
}

}  // namespace graft::compile
