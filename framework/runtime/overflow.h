#pragma once

#include <cstdint>

#include "framework/ir/node.h"
#include "framework/ir/op.h"

/// An integer result that i32 cannot hold is an error, in the interpreter and in compiled code alike.
namespace graft::runtime {

/// What a statement throws for it. Whoever knows the nodes' names words the error.
struct OverflowFault {
  ir::NodeId target;
};

[[noreturn]] void throw_overflow(const ir::Nodes& nodes, ir::NodeId target);

/// What an element of an i32 node holds after it takes in a value. With a float, the result is truncated and
/// saturated. With an integer, it is truncated, and throws OverflowFault where it would saturate.
int32_t accumulate_integer(ir::NodeId target, ir::Accumulator accumulator, double held, double value,
                           bool is_value_integer);

}  // namespace graft::runtime
