#include "models/export/onnx/layout.h"

#include <algorithm>
#include <limits>

#include "framework/ir/op.h"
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
  const Value even = arithmetic(net, "Sub", dividend, arithmetic(net, "Mod", dividend, divisor));
  return arithmetic(net, "Div", even, divisor);
}

Value fold(Net& net, const std::string& op, const Values& parts) {
  Value result = parts[0];
  for (const Value& part : std::span(parts).subspan(1)) result = arithmetic(net, op, result, part);
  return result;
}

// In a Reshape's target, 0 copies the source's size and one -1 takes what is left. That spells most targets
// as constants, which runtimes can see through.
std::optional<Integers> constant_target(const Sizes& from, const Sizes& to) {
  Integers target;
  for (const Size& size : to) {
    const bool is_copied = target.size() < from.size() && from[target.size()] == size;
    target.push_back(size.is_number() ? size.number() : is_copied ? 0 : -1);
  }
  if (std::ranges::count(target, -1) > 1 || std::ranges::count(to, Size(0)) > 0) return std::nullopt;
  return target;
}

Value cast_node(Net& net, const Value& value, Type type) {
  return net.add("Cast", {value}, type, value.sizes, {{"to", static_cast<int64_t>(type)}});
}

// Cast is undefined for NaN and for what does not fit. The largest i32 is no float, so it is applied last.
Value saturated(Net& net, const Value& floats) {
  using Limits = std::numeric_limits<int32_t>;
  const Sizes& sizes = floats.sizes;
  const Value is_nan = net.add("IsNaN", {floats}, Type::boolean, sizes);
  const Value numbers = net.add("Where", {is_nan, net.number(0), floats}, Type::f32, sizes);
  const Value clipped =
      net.add("Clip", {numbers, net.number(Limits::min()), net.number(Limits::max())}, Type::f32, sizes);
  const Value whole = cast_node(net, clipped, Type::i64);
  const Value largest = net.integer(Limits::max());
  const Value fits = net.add("Less", {whole, largest}, Type::boolean, sizes);
  return net.add("Where", {fits, whole, largest}, Type::i64, sizes);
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
    if (size.is_number()) numbers.push_back(size.number());
    parts.push_back(size.is_number()
                        ? net.integers({size.number()})
                        : net.add("Unsqueeze", {size_value(net, size), net.integers({0})}, Type::i64, {1}));
  }
  if (numbers.size() == sizes.size()) return net.integers(numbers);
  return parts.size() == 1 ? parts[0] : net.add("Concat", parts, Type::i64, {sizes.size()}, {{"axis", 0}});
}

Value range(Net& net, const Size& extent) {
  return net.add("Range", {net.integer(0), size_value(net, extent), net.integer(1)}, Type::i64, {extent});
}

Value typed_number(Net& net, double number, Type type) {
  return type == Type::i64 ? net.integer(ir::to_integer(number)) : cast(net, net.number(number), type);
}

Value cast(Net& net, const Value& value, Type type) {
  if (value.type == type) return value;
  return value.type == Type::f32 && type == Type::i64 ? saturated(net, value) : cast_node(net, value, type);
}

Value reshape(Net& net, const Value& value, const Sizes& sizes) {
  if (value.sizes == sizes) return value;
  if (value.reshapes != nullptr) return reshape(net, *value.reshapes, sizes);
  const auto target = constant_target(value.sizes, sizes);
  Value view = net.add("Reshape", {value, target ? net.integers(*target) : sizes_value(net, sizes)},
                       value.type, sizes, target ? Attributes{} : Attributes{{"allowzero", 1}});
  view.reshapes = std::make_shared<const Value>(value);
  return view;
}

Value transpose(Net& net, const Value& value, const Integers& order) {
  if (std::ranges::is_sorted(order)) return value;
  Sizes sizes;
  for (const int64_t axis : order) sizes.push_back(value.sizes[axis]);
  return net.add("Transpose", {value}, value.type, sizes, {{"perm", order}});
}

Value expand(Net& net, const Value& value, const Sizes& sizes) {
  if (product(value.sizes) == product(sizes)) return reshape(net, value, sizes);
  return net.add("Expand", {value, sizes_value(net, sizes)}, value.type, sizes);
}

Value slice(Net& net, const Value& value, size_t axis, const Size& start, const Size& length, int64_t step) {
  if (length == value.sizes[axis]) return value;
  Sizes sizes = value.sizes;
  sizes[axis] = length;
  return net.add("Slice",
                 {value, sizes_value(net, {start}), sizes_value(net, {start + length * step}),
                  sizes_value(net, {axis}), net.integers({step})},
                 value.type, sizes);
}

}  // namespace graft::to_onnx
