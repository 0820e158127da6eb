#include "framework/runtime/overflow.h"

#include <cmath>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/ir/integers.h"

namespace graft::runtime {
namespace {

// The table of operations works on doubles, which would round an i64 even where the float changes nothing,
// as in a maximum with -inf.
ExactNumber joined_with_float(ir::Op op, ExactNumber held, double value) {
  if (op == ir::Op::add) return held + value;
  if (op == ir::Op::sub) return held - value;
  if (op == ir::Op::mul) return held * value;
  if (op == ir::Op::div) return held / value;
  if (op == ir::Op::max) return held > value ? held : value;
  if (op == ir::Op::min) return held < value ? held : value;
  return ir::op_info(op).apply(static_cast<double>(held), value, 0);
}

}  // namespace

OverflowFault fault_of(ir::NodeId target, ir::Op op, int64_t b, bool is_i64) {
  using enum OverflowFault::Kind;
  const bool divides = op == ir::Op::div || ir::is_floored_division(op);
  if (divides && b == 0) return {.target = target, .kind = division_by_zero};
  if (op == ir::Op::second) return {.target = target, .kind = i64_into_i32, .stored = b};
  return {.target = target, .kind = is_i64 ? past_i64 : past_i32};
}

void throw_overflow(const ir::Nodes& nodes, const OverflowFault& fault) {
  const std::string target = describe(nodes, fault.target);
  if (fault.kind == OverflowFault::Kind::division_by_zero)
    throw Error(text("integer division by 0, in a result for ", target));
  if (fault.kind == OverflowFault::Kind::i64_into_i32) {
    throw Error(text("integer overflow: ", target, " holds i32, and the i64 ", fault.stored,
                     " is no 32-bit integer"));
  }
  const bool is_i64 = fault.kind == OverflowFault::Kind::past_i64;
  throw Error(text("integer overflow: a result for ", target, " is no ", is_i64 ? 64 : 32,
                   "-bit integer, as it is too large or a negative power; cast an operand to ",
                   is_i64 ? "" : "i64, or to ", "f32 to compute with floats"));
}

int32_t accumulate_integer(ir::NodeId target, ir::Accumulator accumulator, double held, double value,
                           bool is_value_integer) {
  if (is_value_integer && accumulator == ir::Accumulator::div && value == 0)
    throw OverflowFault{.target = target, .kind = OverflowFault::Kind::division_by_zero};
  const double result = ir::op_info(ir::accumulator_info(accumulator).op).apply(held, value, 0);
  if (is_value_integer && !std::isnan(result) && !ir::fits_integer(std::trunc(result)))
    throw OverflowFault{.target = target};
  return ir::to_integer(result);
}

int64_t accumulate_exactly(ir::NodeId target, ElementType type, ir::Accumulator accumulator, int64_t held,
                           int64_t value) {
  const ir::Op op = ir::accumulator_info(accumulator).op;
  const bool is_i64 = type == ElementType::i64;
  const ir::i64::Result result = ir::i64::accumulate(op, held, value);
  if (!result.fits(is_i64)) throw fault_of(target, op, value, is_i64);
  return result.value;
}

int64_t accumulate_float(ElementType type, ir::Accumulator accumulator, int64_t held, double value) {
  const ir::Op op = ir::accumulator_info(accumulator).op;
  if (type != ElementType::i64)
    return ir::to_integer(ir::op_info(op).apply(static_cast<double>(held), value, 0));
  if (holds_exactly(type, value)) {
    const ir::i64::Result exact = ir::i64::accumulate(op, held, to_stored<int64_t>(value));
    if (exact.exists) return exact.value;
  }
  return to_stored<int64_t>(joined_with_float(op, static_cast<ExactNumber>(held), value));
}

void throw_index_overflow(int64_t looked_up) {
  throw Error(text("an index that is computed from ", looked_up, " is out of range of 64 bits"));
}

}  // namespace graft::runtime
