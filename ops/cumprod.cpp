#include "ops/cumprod.h"

#include "framework/tensor/scan.h"
#include "ops/arithmetic.h"
#include "ops/detail/axes.h"

namespace graft {

// The axis goes to the front for the scan, so that each step reads and writes whole vectors.
Tensor cumprod(const Tensor& t, int axis, Where where) {
  const detail::OpCall call("cumprod", {t}, where);
  const size_t along = call.axis(t, axis);
  const Indices element = iterate(t.sizes());
  Indices axis_first = detail::replaced(element, along, {});
  axis_first.insert(axis_first.begin(), element[along]);
  const Tensor factors = call.make({.shape = t.shape().replaced(axis, {}).inserted(0, t.size(axis)),
                                    .projections = {axis_first, element},
                                    .type = t.type(),
                                    .forward = detail::copy});

  // The carry stands for products along the axis, so a batch cannot be cut along it.
  const Tensor ones = call.make({.shape = factors.shape().after(1),
                                 .type = factors.type(),
                                 .grad = GradSpec::prohibit,
                                 .forward = [](const Slots& s) { s.v = 1; },
                                 .traits = {.combines = OpTraits::Combines::nonlinearly}});
  const auto multiply = [&](const ScanStep& step) {
    const Tensor running = step.carries[0] * Operand(step.slices[0], where);
    return ScanResult{.carries = {running}, .outputs = {running}};
  };
  return call.make({.operands = {scan({ones}, {factors}, multiply, {}, where).outputs[0]},
                    .shape = t.shape(),
                    .projections = {element, axis_first},
                    .type = t.type(),
                    .forward = detail::copy});
}

}  // namespace graft
