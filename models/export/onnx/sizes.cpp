// Computes sizes from the shapes of the inputs, when the file runs.
//
//   2 * n + 1      =>      Add(Mul(Gather(Shape(x), 0), 2), 1)
#include "models/export/onnx/sizes.h"

#include <span>
#include <string>

#include "framework/shape/monomial.h"

namespace graft::to_onnx {
namespace {

Value arithmetic(Net& net, const std::string& op, const Value& a, const Value& b) {
  return net.add(op, {a, b}, Type::i64, {});
}

// Div rounds towards zero, so the remainder, which has the divisor's sign, is taken away first.
Value quotient_value(Net& net, const Monomial::Quotient& quotient) {
  const Value dividend = size_value(net, quotient.dividend);
  const Value divisor = size_value(net, quotient.divisor);
  const Value remainder = arithmetic(net, "Mod", dividend, divisor);
  const Value even = arithmetic(net, "Sub", dividend, remainder);
  return arithmetic(net, "Div", even, divisor);
}

Value fold(Net& net, const std::string& op, const Values& parts) {
  Value result = parts[0];
  for (const Value& part : std::span(parts).subspan(1)) result = arithmetic(net, op, result, part);
  return result;
}

}  // namespace

Value size_value(Net& net, const Size& size) {
  Values terms;
  for (const auto& [coefficient, symbols, quotients] : monomials(size)) {
    Values factors;
    for (const std::string& symbol : symbols) factors.push_back(net.symbol(symbol));
    for (const auto& quotient : quotients) factors.push_back(quotient_value(net, quotient));
    if (coefficient != 1 || factors.empty()) factors.push_back(net.integer(coefficient));
    terms.push_back(fold(net, "Mul", factors));
  }
  return fold(net, "Add", terms);
}

Value sizes_value(Net& net, const Sizes& sizes) {
  Integers numbers;
  Values parts;
  for (const Size& size : sizes) {
    if (size.is_number()) {
      numbers.push_back(size.number());
      parts.push_back(net.integers({size.number()}));
    } else {
      parts.push_back(net.add("Unsqueeze", {size_value(net, size), net.integers({0})}, Type::i64, {1}));
    }
  }
  if (numbers.size() == sizes.size()) return net.integers(numbers);
  return parts.size() == 1 ? parts[0] : net.add("Concat", parts, Type::i64, {sizes.size()}, {{"axis", 0}});
}

Value range(Net& net, const Size& extent) {
  return net.add("Range", {net.integer(0), size_value(net, extent), net.integer(1)}, Type::i64, {extent});
}

}  // namespace graft::to_onnx
