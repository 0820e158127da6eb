#include "ops/cumprod.h"

#include "framework/tensor/scan.h"
#include "ops/arithmetic.h"
#include "ops/detail/op_call.h"

namespace graft {

Tensor cumprod(const Tensor& t, int axis, Where where) {
  const detail::OpCall call("cumprod", {t}, where);
  const auto along = static_cast<int>(call.axis(t, axis));
  const Tensor ones = make_op(t.graph(),
                              {.name = "cumprod",
                               .shape = t.shape().replaced(along, {}),
                               .type = arithmetic_type(t.type()),
                               .forward = [](const Slots& s) { s.v = 1; }},
                              where);
  const auto multiply = [&](const ScanStep& step) {
    const Tensor running = step.carries[0] * Operand(step.slices[0], where);
    return ScanResult{.carries = {running}, .outputs = {running}};
  };
  const Tensor products = scan({ones}, {t}, multiply, {.axis = along}, where).outputs[0];
  // A scan need not stack its outputs in the row that the axis came from.
  const Indices element = iterate(t.sizes());
  return call.make({.operands = {products},
                    .shape = t.shape(),
                    .projections = {element, element},
                    .type = t.type(),
                    .forward = detail::copy});
}

}  // namespace graft
