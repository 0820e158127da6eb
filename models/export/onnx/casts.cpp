#include "models/export/onnx/casts.h"

#include <limits>

#include "framework/base/elements.h"
#include "framework/ir/op.h"

namespace graft::to_onnx {
namespace {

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

Value typed_number(Net& net, double number, Type type) {
  return type == Type::i64 ? net.integer(ir::to_integer(number)) : cast(net, net.number(number), type);
}

Value cast(Net& net, const Value& value, Type type) {
  if (value.type == type) return value;
  return value.type == Type::f32 && type == Type::i64 ? saturated(net, value) : cast_node(net, value, type);
}

Value narrowed(Net& net, const Value& value, ElementType type) {
  if (holds_floats(type)) {
    const Value rounded = cast_node(net, value, type == ElementType::f16 ? Type::f16 : Type::bf16);
    return cast_node(net, rounded, Type::f32);
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value lowest =
      typed_number(net, type == ElementType::boolean ? 0 : as_stored(type, -infinity), Type::i64);
  const Value highest = typed_number(net, as_stored(type, infinity), Type::i64);
  return net.add("Clip", {value, lowest, highest}, Type::i64, value.sizes);
}

}  // namespace graft::to_onnx
