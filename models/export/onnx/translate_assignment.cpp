// Turns one statement into nodes: it computes the right side for all iterations, reduces it over the
// iterators that the left side lacks, and joins it to what the target holds.
//
//   y[b] += x[b, i] * x[b, i]      =>      y' = Add(y, ReduceSum(Mul(x, x), axes = [1]))
//
// The Add is left out if y is known to hold 0. Convolutions, poolings and matmuls become nodes of their own.
#include <algorithm>
#include <functional>
#include <optional>

#include "framework/base/error.h"
#include "models/export/onnx/casts.h"
#include "models/export/onnx/patterns.h"
#include "models/export/onnx/refusals.h"
#include "models/export/onnx/standard_functions.h"
#include "models/export/onnx/translate.h"
#include "models/export/onnx/translate_formula.h"
#include "models/export/onnx/translate_operation.h"
#include "models/export/onnx/write_elements.h"

namespace graft::to_onnx {
namespace {

using ir::Accumulator;

// Subtracting is adding the negative, and dividing is multiplying by the inverse.
Statement with_fewer_accumulators(Statement statement) {
  if (statement.accumulator == Accumulator::sub) {
    statement.accumulator = Accumulator::add;
    statement.value = {.op = ir::Op::neg, .args = {statement.value}, .on_integers = statement.on_integers};
  } else if (statement.accumulator == Accumulator::div) {
    statement.accumulator = Accumulator::mul;
    const Formula one{.number = 1};
    statement.value = {.op = ir::Op::div, .args = {one, statement.value}};
  }
  return statement;
}

// Whether it sets every element to one number.
bool is_fill(const Statement& statement) {
  const auto is_whole = [&](const Subscript& subscript) {
    const auto run = statement.run_of(subscript);
    return run && run->length == subscript.extent;
  };
  return statement.accumulator == Accumulator::set && statement.value.is_number() &&
         are_distinct(statement.target.iterators()) &&
         std::ranges::all_of(statement.target.subscripts, is_whole);
}

Type working_type(const Statement& statement) { return statement.on_integers ? Type::i64 : Type::f32; }

// ONNX Runtime's ReduceSum adds int64 up in doubles.
void require_no_sum_of_i64(const Space& space) {
  const detail::GraphState& state = space.context().state;
  const TensorId target = space.statement().target.tensor;
  if (state.tensors[target].type != ElementType::i64 || space.reduced_iterators().empty()) return;
  refuse_export(state, state.tensors[target].owner.value_or(target),
                "sums i64, which runtimes round past 2^53");
}

// What all the iterations that reach an element of the target contribute to it together.
Spread reduced(const Space& space, const Joining& joining) {
  require_no_sum_of_i64(space);
  const Type type = working_type(space.statement());
  if (type == Type::f32) {
    if (const std::optional<Spread> product = match_matmul(space)) return *product;
  }
  Reads reads(space);
  const Spread value = translate_formula_as(type, space.statement().value, reads);
  const Spread neutral{.value = typed_number(space.net(), joining.neutral.value(), type)};
  return space.reduce(joining.reduce_op, reads.masked(value, neutral), space.reduced_iterators());
}

// Set, power and relu-gate reach each element once, so its new value can be worked out and then set.
Spread updated(const Space& space, const std::function<void()>& reset) {
  const Statement& statement = space.statement();
  Reads reads(space);
  const Type type = working_type(statement);
  Spread value = statement.on_integers ? translate_formula_as(type, statement.value, reads)
                                       : translate_formula(statement.value, reads);
  reset();
  if (statement.accumulator == Accumulator::set && !reads.skips()) return value;
  const Spread old = Reads(space).load(statement.target);
  const ir::Op op = ir::accumulator_info(statement.accumulator).op;
  const Spread result = translate_operation(space, op, {old, value}, type);
  return reads.masked(space.as(old.value.type, result), old);
}

// As if its target held f32 or i32.
void translate_wide(Context& context, const detail::Assign& assign) {
  context.net.label(context.state.name_of(assign.target.id()));
  Variable& variable = context.variable(assign.target.id());
  if (!assign.logic) return variable.fill(assign.value->number);
  if (const std::optional<Value> whole = translate_standard_function(context, assign.target.id()))
    return variable.set(context.net, *whole);
  const auto read = [&](UnitIterators units) {
    return with_fewer_accumulators(statement_of(context.state, assign, context.collapsed, units));
  };
  // A statement reads its right side before it resets its left.
  const auto reset = [&] {
    if (assign.reset) variable.fill(ir::accumulator_info(assign.accumulator).neutral);
  };

  const Statement statement = read(UnitIterators::drop);
  if (is_fill(statement)) return variable.fill(statement.value.number);
  const Joining joining = joining_of(statement.accumulator);
  if (!statement.on_integers) {
    if (const std::optional<Value> whole = match_windows(context, read(UnitIterators::keep))) {
      reset();
      return write_whole(context.net, variable, *whole, joining);
    }
  }
  const Space space(context, statement);
  if (joining.replaces() && !space.reduced_iterators().empty()) {
    throw context.state.error_in(assign,
                                 "its indices may collide, which set, power and relu-gate do not allow");
  }
  const Spread contribution = joining.replaces() ? updated(space, reset) : reduced(space, joining);
  reset();
  write_elements(space, contribution, joining);
}

}  // namespace

void translate_assignment(Context& context, const detail::Assign& assign) {
  translate_wide(context, assign);
  if (!is_narrow(assign.target.type())) return;
  Variable& variable = context.variable(assign.target.id());
  variable.set(context.net, narrowed(context.net, variable.value(context.net), assign.target.type()));
}

}  // namespace graft::to_onnx
