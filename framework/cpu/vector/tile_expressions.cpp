// Chooses, for each operation of an expression, whether it runs on floats or on the bits of integers. Floats
// have more and faster instructions, so integers that are sure to be small are computed as floats.
//
//   position(i) < 3      =>      less on floats
//   ids[i] + 1           =>      add on integers, and again on floats to notice an overflow
#include "framework/cpu/vector/tile_expressions.h"

#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/cpu/vector/small_integers.h"
#include "framework/ir/integers.h"

namespace graft::cpu {

using ir::Op;

NodePart part_of(const ir::Access& access) {
  int64_t start = 0;
  for (const ir::Subscript& subscript : access.subscripts) start += subscript.index.offset * subscript.stride;
  return {access.node, start};
}

TileExpressions::Value TileExpressions::as_float(const ir::Expr& expr) {
  if (expr.on_integers && ir::is_comparison(expr.op)) {
    // Rounding takes no integer to, or past, a small one. So one small side lets floats compare exactly.
    if (!is_small(expr.left()) && !is_small(expr.right())) return compare_integers(expr);
  } else if (expr.on_integers && !is_small(expr)) {
    return writer_.to_float(as_integer(expr));
  }
  switch (expr.op) {
    case Op::constant:
      return writer_.number(static_cast<float>(expr.number));
    case Op::load:
      return load_as_float(expr);
    case Op::position:
      return writer_.position_as_float(expr);
    case Op::random:
      return writer_.random(expr);
    default:
      return operation_on_floats(expr);
  }
}

TileExpressions::Value TileExpressions::as_integer(const ir::Expr& expr) {
  if (!ir::gives_integer(expr, nodes_)) return writer_.to_integer(as_float(expr));
  if (expr.op == Op::constant) return writer_.integer(ir::to_integer(expr.number));
  if (expr.op == Op::load) return writer_.load(expr.access);
  if (is_small(expr)) return writer_.to_integer(as_float(expr));
  if (expr.op == Op::position) return writer_.position_as_integer(expr);

  Values args;
  for (size_t i = 0; i < expr.args.size(); ++i) {
    args.push_back(ir::is_value_argument(expr.op, i) ? as_integer(expr.args[i]) : as_float(expr.args[i]));
  }
  return operation_on_integers(expr.op, args);
}

std::optional<TileExpressions::Value> TileExpressions::take_largest_gap() {
  return std::exchange(largest_gap_, std::nullopt);
}

bool TileExpressions::is_small(const ir::Expr& integer) const { return is_small_integer(integer, space_); }

TileExpressions::Value TileExpressions::load_as_float(const ir::Expr& load) {
  if (ir::gives_integer(load, nodes_)) return writer_.to_float(writer_.load(load.access));
  const auto forwarded = forwarded_.find(part_of(load.access));
  return forwarded != forwarded_.end() ? forwarded->second : writer_.load(load.access);
}

// a * b + c, or c + a * b, in one instruction.
std::optional<TileExpressions::Value> TileExpressions::as_mul_add(const ir::Expr& sum) {
  if (sum.op != Op::add) return std::nullopt;
  for (const size_t side : {0, 1}) {
    const ir::Expr& product = sum.args[side];
    if (product.op != Op::mul || product.on_integers != sum.on_integers) continue;
    const Value a = as_float(product.left());
    const Value b = as_float(product.right());
    const Value c = as_float(sum.args[1 - side]);
    return writer_.on_floats(Op::mul_add, {a, b, c});
  }
  return std::nullopt;
}

TileExpressions::Value TileExpressions::operation_on_floats(const ir::Expr& expr) {
  if (const std::optional<Value> fused = as_mul_add(expr)) return *fused;
  Values args;
  for (const ir::Expr& arg : expr.args) args.push_back(as_float(arg));
  const Value result = writer_.on_floats(expr.op, args);

  // An integer 0 has no sign, and adding 0 takes it from a float.
  const bool may_give_negative_zero = expr.op == Op::neg || expr.op == Op::mul || expr.op == Op::nonzero_mul;
  if (expr.on_integers && may_give_negative_zero)
    return writer_.on_floats(Op::add, {result, writer_.number(0)});
  return result;
}

// Only add, sub, mul, max and min have instructions on integers. Most of the rest can be made of those.
TileExpressions::Value TileExpressions::operation_on_integers(Op op, const Values& args) {
  const Value a = args[0];
  switch (op) {
    case Op::identity:
    case Op::floor:
    case Op::round:
      return a;
    case Op::neg:
      return checked(Op::sub, {writer_.integer(0), a});
    case Op::abs:
      return writer_.on_integers(Op::max, {a, operation_on_integers(Op::neg, args)});
    case Op::sign: {
      const Value at_least_minus_one = writer_.on_integers(Op::max, {a, writer_.integer(-1)});
      return writer_.on_integers(Op::min, {at_least_minus_one, writer_.integer(1)});
    }
    case Op::relu:
      return writer_.on_integers(Op::max, {a, writer_.integer(0)});
    case Op::max:
    case Op::min:
      return writer_.on_integers(op, args);
    case Op::nonzero_mul:
      return checked(Op::mul, args);
    case Op::first:
    case Op::second:
    case Op::relu_gate:
    case Op::nonzero_gate:
    case Op::select:
      // These pass on an argument's bits or those of 0, which are the same in both types.
      return writer_.on_floats(op, args);
    default:
      if (const ir::OpInfo& info = ir::op_info(op); info.untyped_argument) {
        throw InternalError(text("vector code cannot mix floats and integers in '", info.name, '\''));
      }
      return checked(op, args);
  }
}

// Compares a difference with 0: a < b just if min(a, b) - b is not 0. The difference may wrap around, but is
// 0 only if its two sides are equal.
TileExpressions::Value TileExpressions::compare_integers(const ir::Expr& comparison) {
  const Value a = as_integer(comparison.left());
  const Value b = as_integer(comparison.right());
  const auto test = [&](Op equality, Value left, Value right) {
    const Value difference = writer_.to_float(writer_.on_integers(Op::sub, {left, right}));
    return writer_.on_floats(equality, {difference, writer_.number(0)});
  };
  switch (comparison.op) {
    case Op::less:
      return test(Op::not_equal, writer_.on_integers(Op::min, {a, b}), b);
    case Op::less_equal:
      return test(Op::equal, writer_.on_integers(Op::min, {a, b}), a);
    case Op::greater:
      return test(Op::not_equal, writer_.on_integers(Op::max, {a, b}), b);
    case Op::greater_equal:
      return test(Op::equal, writer_.on_integers(Op::max, {a, b}), a);
    default:
      return test(comparison.op, a, b);
  }
}

// An operation on integers that might overflow. See OverflowChecks.
TileExpressions::Value TileExpressions::checked(Op op, const Values& args) {
  Values rounded_args;
  for (const Value arg : args) rounded_args.push_back(writer_.to_float(arg));
  const Value estimate = writer_.on_floats(op, rounded_args);
  const Value result = writer_.on_integers(op, args);

  const Value difference = writer_.on_floats(Op::sub, {writer_.to_float(result), estimate});
  const Value gap = writer_.on_floats(Op::abs, {difference});
  largest_gap_ = largest_gap_ ? writer_.on_floats(Op::max, {*largest_gap_, gap}) : gap;
  return result;
}

}  // namespace graft::cpu
