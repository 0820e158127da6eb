#pragma once

#include <utility>
#include <vector>

#include "framework/ir/access.h"
#include "framework/ir/op.h"

namespace graft::ir {

/// A scalar expression. Only the leaf that a member belongs to sets it.
struct Expr {
  Op op = Op::constant;
  std::vector<Expr> args;
  /// For Op::constant.
  double number = 0;
  /// For Op::load.
  Access access;
  /// For Op::position, the index. For Op::random, the key's parts and then the counter.
  std::vector<Index> indices;
  /// The operation works on integers, exactly. Otherwise it works on f32. See ir/integers.h.
  bool on_integers = false;
  /// Those integers have 64 bits. A constant is i64 just if it lies outside i32.
  bool is_i64 = false;
  /// For a constant that is i64, whose `number` may be rounded.
  int64_t integer = 0;

  bool operator==(const Expr&) const = default;

  bool is_load() const { return op == Op::load; }
  bool is_constant() const { return op == Op::constant; }
  bool is_constant(double value) const { return is_constant() && number == value; }

  /// The argument of an operation that takes one.
  const Expr& operand() const { return args.front(); }
  /// The arguments of an operation that takes two.
  const Expr& left() const { return args.front(); }
  const Expr& right() const { return args.back(); }
  Expr& left() { return args.front(); }
  Expr& right() { return args.back(); }
  /// The arguments of Op::select.
  const Expr& condition() const { return args[0]; }
  const Expr& if_true() const { return args[1]; }
  const Expr& if_false() const { return args[2]; }
};

inline Expr constant(double number) { return {.op = Op::constant, .number = number}; }

inline Expr load(Access access) { return {.op = Op::load, .access = std::move(access)}; }

/// An operation on floats: `call(Op::add, load(x), constant(1))`.
template <class... Args>
Expr call(Op op, Args... args) {
  Expr result{.op = op};
  result.args.reserve(sizeof...(args));
  (result.args.push_back(std::move(args)), ...);
  return result;
}

template <class... Args>
Expr call_on_integers(Op op, Args... args) {
  Expr result = call(op, std::move(args)...);
  result.on_integers = true;
  return result;
}

}  // namespace graft::ir
