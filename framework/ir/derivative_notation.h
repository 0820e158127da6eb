#pragma once

#include "framework/ir/op.h"

/// Lets the table of operations write its derivatives as ordinary expressions, which are built at compile
/// time.
///
///   slope(1 - result * result)      =>      {g, 1, result, result, mul, sub, nonzero_mul}
namespace graft::ir::derivative_notation {

using Token = Derivative::Token;

/// A derivative that is an expression, or a part of one.
struct Formula : Derivative {
  constexpr Formula() : Derivative{.kind = Kind::expression} {}
  constexpr explicit Formula(const Token& token) : Formula() { append(token); }
  constexpr Formula(double number) : Formula(Token{.number = number}) {}

  constexpr void append(const Token& token) { tokens.at(length++) = token; }
  constexpr void append(const Formula& part) {
    for (size_t i = 0; i < part.length; ++i) append(part.tokens[i]);
  }
};

/// The operation's arguments, its result, and the gradient of its result.
inline constexpr Formula a(Token{.kind = Token::Kind::argument, .argument = 0});
inline constexpr Formula b(Token{.kind = Token::Kind::argument, .argument = 1});
inline constexpr Formula c(Token{.kind = Token::Kind::argument, .argument = 2});
inline constexpr Formula result(Token{.kind = Token::Kind::result});
inline constexpr Formula g(Token{.kind = Token::Kind::result_gradient});

inline constexpr Derivative zero{.kind = Derivative::Kind::zero};
inline constexpr Derivative none{.kind = Derivative::Kind::none};

/// `of(Op::cos, a)` is cos(a).
template <class... Arguments>
constexpr Formula of(Op op, const Arguments&... arguments) {
  Formula call;
  (call.append(Formula(arguments)), ...);
  call.append(Token{.kind = Token::Kind::operation, .operation = op});
  return call;
}

/// The chain rule: g times this partial derivative. It is 0 where g is, even if the slope is not finite.
constexpr Formula slope(const Formula& partial) { return of(Op::nonzero_mul, g, partial); }

constexpr Formula operator-(const Formula& x) { return of(Op::neg, x); }
constexpr Formula operator+(const Formula& x, const Formula& y) { return of(Op::add, x, y); }
constexpr Formula operator-(const Formula& x, const Formula& y) { return of(Op::sub, x, y); }
constexpr Formula operator*(const Formula& x, const Formula& y) { return of(Op::mul, x, y); }
constexpr Formula operator/(const Formula& x, const Formula& y) { return of(Op::div, x, y); }
constexpr Formula operator<(const Formula& x, const Formula& y) { return of(Op::less, x, y); }
constexpr Formula operator>(const Formula& x, const Formula& y) { return of(Op::greater, x, y); }
constexpr Formula operator==(const Formula& x, const Formula& y) { return of(Op::equal, x, y); }
constexpr Formula operator!=(const Formula& x, const Formula& y) { return of(Op::not_equal, x, y); }

}  // namespace graft::ir::derivative_notation
