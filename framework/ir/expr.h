#pragma once

#include "framework/ir/access.h"
#include "framework/ir/op.h"

namespace graft::ir {

/// A scalar expression. Only the leaf that a member belongs to sets it.
struct Expr {
  Op op = Op::constant;
  std::vector<Expr> args;
  double number = 0;           ///< Op::constant
  Access access;               ///< Op::load
  std::vector<Index> indices;  ///< Op::position: the index. Op::random: the key's parts, then the counter.
  /// The operation works on integers, exactly. Otherwise it works on f32. See ir/integers.h.
  bool on_integers = false;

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
};

inline Expr constant(double number) { return {.op = Op::constant, .number = number}; }

inline Expr load(Access access) { return {.op = Op::load, .access = std::move(access)}; }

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
