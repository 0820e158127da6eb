#include "framework/schedule/estimates.h"

#include "framework/ir/visit.h"

namespace graft::scheduler::cost {
namespace {

// A multiply-add in a library call, at about 130 GFLOP/s.
constexpr double microseconds_per_library_point = 1.5e-5;
// A load, a store or a simple operation of vector code, on one element.
constexpr double microseconds_per_operation = 2.5e-5;
// A root, or a function such as exp, counts as this many operations.
constexpr int operations_per_slow_function = 8;

}  // namespace

double estimated_microseconds(const ir::Assignment& assignment) {
  const auto points = static_cast<double>(ir::product(assignment.space));
  if (assignment.engine != ir::Engine::vector) return points * microseconds_per_library_point;
  int operations = 1;  // The store.
  ir::iter(assignment.value, [&](const ir::Expr& expr) {
    const bool is_slow = ir::op_info(expr.op).cost == ir::OpCost::heavy;
    operations += is_slow ? operations_per_slow_function : 1;
  });
  return points * operations * microseconds_per_operation;
}

}  // namespace graft::scheduler::cost
