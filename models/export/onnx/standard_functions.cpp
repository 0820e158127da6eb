// Writes the result of a softmax, a layer norm or a GELU as the nodes that runtimes have fast kernels for.
//
//   peak max= x;  power = exp(x - peak);  ...;  y = power * scale      =>      y = Softmax(x)
//
// Nothing then reads the nodes of the operator's temporaries, so `Net::finish` leaves them out.
#include "models/export/onnx/standard_functions.h"

#include <limits>
#include <numbers>

#include "models/export/onnx/casts.h"
#include "models/export/onnx/layout.h"

namespace graft::to_onnx {
namespace {

// A node whose result has the sizes of its first input.
Value same_sized(Net& net, const std::string& op, const Values& inputs, const Attributes& attributes = {}) {
  return net.add(op, inputs, Type::f32, inputs[0].sizes, attributes);
}

// The axis stays, with a size of 1.
Value per_row(Net& net, const std::string& op, const Value& x, size_t axis) {
  Sizes sizes = x.sizes;
  sizes[axis] = 1;
  return net.add(op, {x, net.integers({static_cast<int64_t>(axis)})}, Type::f32, sizes);
}

// Our opset has no Gelu. These are the nodes that ONNX Runtime fuses into its own.
Value gelu_nodes(Net& net, const Value& x) {
  const Value scaled = same_sized(net, "Div", {x, net.number(std::numbers::sqrt2)});
  const Value gate = same_sized(net, "Add", {same_sized(net, "Erf", {scaled}), net.number(1)});
  const Value half = same_sized(net, "Mul", {x, net.number(0.5)});
  return same_sized(net, "Mul", {half, gate});
}

Value softmax_node(Net& net, const Value& x, size_t axis) {
  return same_sized(net, "Softmax", {x}, {{"axis", static_cast<int64_t>(axis)}});
}

// Softmax makes NaN of a row of all -inf. So such a row is raised to 0, and its result multiplied by 0. Both
// steps keep a NaN of the input, and together take half the time of one Where over all elements.
Value masked_softmax_nodes(Net& net, const Value& x, size_t axis) {
  const Value hidden = net.number(-std::numeric_limits<double>::infinity());
  const Value zero = net.number(0);
  const Value peak = per_row(net, "ReduceMax", x, axis);
  const Value is_hidden = net.add("Equal", {peak, hidden}, Type::boolean, peak.sizes);
  const Value least = same_sized(net, "Where", {is_hidden, zero, hidden});
  const Value factor = same_sized(net, "Where", {is_hidden, zero, net.number(1)});
  const Value weights = softmax_node(net, same_sized(net, "Max", {x, least}), axis);
  return same_sized(net, "Mul", {weights, factor});
}

// A rough mean is taken off first, as in Graft. Without that, ONNX Runtime is off by 4e-4 around 10,000.
Value layer_norm_nodes(Net& net, Values operands, double epsilon) {
  const Value x = operands[0];
  const size_t last_axis = x.sizes.size() - 1;
  operands[0] = same_sized(net, "Sub", {x, per_row(net, "ReduceMean", x, last_axis)});
  if (operands.size() == 1) operands.push_back(expand(net, net.number(1), {x.sizes.back()}));
  return same_sized(net, "LayerNormalization", operands, {{"epsilon", static_cast<float>(epsilon)}});
}

}  // namespace

std::optional<Value> translate_standard_function(Context& context, TensorId result) {
  using Name = StandardFunction::Name;
  const StandardFunction function = context.state.tensors[result].traits.computes;
  if (function.name == Name::none) return std::nullopt;

  Net& net = context.net;
  Values operands;
  for (const TensorId id : context.state.tensors[result].operands) {
    const Value operand = context.read(id, context.state.shape_of(id).sizes());
    operands.push_back(cast(net, operand, Type::f32));
  }
  switch (function.name) {
    case Name::gelu:
      return gelu_nodes(net, operands[0]);
    case Name::softmax:
      return softmax_node(net, operands[0], function.axis);
    case Name::masked_softmax:
      return masked_softmax_nodes(net, operands[0], function.axis);
    case Name::layer_norm:
      return layer_norm_nodes(net, operands, function.epsilon);
    case Name::none:
      break;
  }
  return std::nullopt;
}

}  // namespace graft::to_onnx
