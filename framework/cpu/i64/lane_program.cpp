// Turns one assignment into steps, each of which a tight loop carries out for many points. Looked-up indices
// are values like any other.
//
//   y[i] = table[ids[i]] + 1      =>      %0 = load ids                   %3 = load table at %2
//                                         %1 = index %0, within table     %4 = integer 1
//                                         %2 = index %1 * stride          %5 = add %3, %4
#include "framework/cpu/i64/lane_program.h"

#include <utility>

#include "framework/ir/integers.h"
#include "framework/runtime/stage.h"

namespace graft::cpu {
namespace {

class LaneWriter {
 public:
  explicit LaneWriter(const ir::Nodes& nodes) : nodes_(nodes) {}

  LaneProgram write(const ir::Assignment& assignment) && {
    const ir::Expr& value = assignment.value;
    const bool is_integer =
        holds_integers(nodes_[assignment.target.node].type) && gives_integer(value, nodes_);
    const size_t result = is_integer ? as_integer(value) : as_float(value);
    LaneStep target = load_of(assignment.target);
    return {.steps = std::move(steps_),
            .value = result,
            .is_value_integer = is_integer,
            .target = std::move(target),
            .accumulator = assignment.accumulator};
  }

 private:
  using Kind = LaneStep::Kind;
  using Op = ir::Op;

  size_t add(LaneStep step) {
    steps_.push_back(std::move(step));
    return steps_.size() - 1;
  }

  bool is_computed_on_integers(const ir::Expr& expr) const {
    return expr.args.empty() ? gives_integer(expr, nodes_) : expr.on_integers;
  }

  size_t as_float(const ir::Expr& expr) {
    if (expr.is_constant())
      return add({.kind = Kind::number, .number = static_cast<float>(exact_number(expr))});
    if (is_computed_on_integers(expr)) return add({.kind = Kind::to_float, .args = {as_integer(expr)}});
    if (expr.is_load()) return add(load_of(expr.access));

    LaneStep step{.kind = expr.op == Op::random ? Kind::random : Kind::on_floats, .op = expr.op};
    for (const ir::Index& index : expr.indices) step.args.push_back(add(index_of(index)));
    for (const ir::Expr& argument : expr.args) step.args.push_back(as_float(argument));
    return add(std::move(step));
  }

  size_t as_integer(const ir::Expr& expr) {
    if (!is_computed_on_integers(expr)) return add({.kind = Kind::to_integer, .args = {as_float(expr)}});
    if (expr.is_constant()) return add({.integer = static_cast<int64_t>(exact_number(expr))});
    if (expr.is_load()) return add(load_of(expr.access));
    if (expr.op == Op::position) return add(index_of(expr.indices.front()));

    LaneStep step{.kind = Kind::on_integers, .op = expr.op, .is_i64 = expr.is_i64};
    for (size_t i = 0; i < expr.args.size(); ++i) step.args.push_back(argument_of(expr, i));
    return add(std::move(step));
  }

  size_t argument_of(const ir::Expr& operation, size_t which) {
    const ir::Expr& argument = operation.args[which];
    if (ir::is_value_argument(operation.op, which)) {
      const size_t value = as_integer(argument);
      // Nothing else makes sure that a position fits in i32.
      const bool needs_check = argument.op == Op::position && !operation.is_i64;
      return needs_check ? add({.kind = Kind::on_integers, .args = {value}, .op = Op::identity}) : value;
    }
    if (gives_integer(argument, nodes_)) return as_integer(argument);
    // Truncating a condition would lose 0.5 and NaN.
    const Op test = operation.op == Op::relu_gate ? Op::greater : Op::not_equal;
    return as_integer(ir::call(test, argument, ir::constant(0)));
  }

  LaneStep index_of(const ir::Index& index) {
    LaneStep step{.kind = Kind::index, .affine = {.offset = index.offset, .scales = index.scales}};
    for (const ir::Lookup& lookup : index.lookups) {
      step.args.push_back(add(load_of(lookup.source)));
      step.scales.push_back(lookup.scale);
    }
    return step;
  }

  LaneStep load_of(const ir::Access& access) {
    LaneStep offsets{.kind = Kind::index};
    for (const auto& [index, extent, stride] : access.subscripts) {
      if (index.lookups.empty()) continue;
      LaneStep checked = index_of(index);
      checked.axis = {.table = access.node, .source = index.lookups.front().source.node, .extent = extent};
      offsets.args.push_back(add(std::move(checked)));
      offsets.scales.push_back(stride);
    }
    LaneStep load{.kind = Kind::load,
                  .affine = runtime::affine_address(access),
                  .node = access.node,
                  .type = nodes_[access.node].type};
    if (!offsets.args.empty()) load.args.push_back(add(std::move(offsets)));
    return load;
  }

  const ir::Nodes& nodes_;
  std::vector<LaneStep> steps_;
};

}  // namespace

LaneProgram build_lane_program(const ir::Assignment& assignment, const ir::Nodes& nodes) {
  return LaneWriter(nodes).write(assignment);
}

}  // namespace graft::cpu
