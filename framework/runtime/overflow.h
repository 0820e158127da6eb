#pragma once

#include <cstdint>

#include "framework/ir/i64_ops.h"
#include "framework/ir/node.h"
#include "framework/ir/op.h"

/// An integer result that its type cannot hold is an error, and so is a division of integers by 0, in the
/// interpreter and in compiled code alike.
namespace graft::runtime {

/// What a statement throws for it. Whoever knows the nodes' names words the error.
struct OverflowFault {
  enum class Kind : uint8_t { past_i32, past_i64, i64_into_i32, division_by_zero };

  ir::NodeId target;
  Kind kind = Kind::past_i32;
  int64_t stored = 0;  ///< The i64 that an i32 was given.
};

/// For an operation on i32 or i64 that has no result, with `b` as its second argument.
OverflowFault fault_of(ir::NodeId target, ir::Op op, int64_t b, bool is_i64);

[[noreturn]] void throw_overflow(const ir::Nodes& nodes, const OverflowFault& fault);

/// What an element of an i32 node holds after it takes in a value. With a float, the result is truncated and
/// saturated. With an integer, it is truncated, and throws OverflowFault where it would saturate.
int32_t accumulate_integer(ir::NodeId target, ir::Accumulator accumulator, double held, double value,
                           bool is_value_integer);

/// The same for an i32 or i64 node, and an integer of up to 64 bits.
int64_t accumulate_exactly(ir::NodeId target, ElementType type, ir::Accumulator accumulator, int64_t held,
                           int64_t value);

/// The same for a float. Only a power rounds what an i64 holds.
int64_t accumulate_float(ElementType type, ir::Accumulator accumulator, int64_t held, double value);

[[noreturn]] void throw_index_overflow(int64_t looked_up);

/// `index + scale * looked_up`. It throws where 64 bits would wrap around, and might land on a valid index.
inline int64_t add_lookup(int64_t index, int64_t scale, int64_t looked_up) {
  const ir::i64::Result term = ir::i64::multiply(scale, looked_up);
  const ir::i64::Result sum = ir::i64::add(index, term.value);
  if (!term.exists || !sum.exists) throw_index_overflow(looked_up);
  return sum.value;
}

}  // namespace graft::runtime
