#include "framework/runtime/overflow.h"

#include <cmath>

#include "framework/base/error.h"
#include "framework/ir/integers.h"

namespace graft::runtime {

void throw_overflow(const ir::Nodes& nodes, ir::NodeId target) {
  throw Error(
      text("integer overflow: a result for ", describe(nodes, target),
           " is no 32-bit integer, as it is too large or a negative power; cast an operand to f32 to ",
           "compute with floats"));
}

int32_t accumulate_integer(ir::NodeId target, ir::Accumulator accumulator, double held, double value,
                           bool is_value_integer) {
  const double result = ir::op_info(ir::accumulator_info(accumulator).op).apply(held, value, 0);
  if (is_value_integer && !std::isnan(result) && !ir::fits_integer(std::trunc(result)))
    throw OverflowFault{.target = target};
  return ir::to_integer(result);
}

}  // namespace graft::runtime
