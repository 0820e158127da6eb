#include "framework/tensor/detail/chain_rule.h"

#include <utility>
#include <vector>

#include "framework/ir/integers.h"
#include "framework/tensor/detail/state.h"

namespace graft::detail {
namespace {

// A whole number is an integer, so `n - 1` stays exact for an integer exponent n.
TermPtr number_term(double number) {
  return std::make_shared<const Term>(Term{.number = number, .is_integer = ir::fits_integer(number)});
}

// Replaces the operation's arguments, which are on top of the stack, by its result.
void apply_to_top(ir::Op op, std::vector<TermPtr>& stack) {
  const auto first = stack.end() - static_cast<ptrdiff_t>(ir::op_info(op).arity);
  std::vector<TermPtr> arguments(first, stack.end());
  stack.erase(first, stack.end());
  stack.push_back(make_term(op, std::move(arguments)));
}

}  // namespace

std::optional<Expr> gradient_of_argument(const TermPtr& operation, size_t argument, const Expr& gradient) {
  using Token = ir::Derivative::Token;
  const ir::Derivative& derivative = ir::op_info(operation->op).derivatives.at(argument);
  if (derivative.kind != ir::Derivative::Kind::expression) return std::nullopt;

  std::vector<TermPtr> stack;
  for (size_t i = 0; i < derivative.length; ++i) {
    const Token& token = derivative.tokens.at(i);
    switch (token.kind) {
      case Token::Kind::number:
        stack.push_back(number_term(token.number));
        break;
      case Token::Kind::argument:
        stack.push_back(operation->args.at(token.argument));
        break;
      case Token::Kind::result:
        stack.push_back(operation);
        break;
      case Token::Kind::result_gradient:
        stack.push_back(Internals::term(gradient));
        break;
      case Token::Kind::operation:
        apply_to_top(token.operation, stack);
        break;
    }
  }
  return Internals::expr(stack.back());
}

}  // namespace graft::detail
