#include <algorithm>

#include "framework/base/error.h"
#include "models/export/onnx/evaluate.h"
#include "models/export/onnx/layout.h"
#include "models/export/onnx/patterns.h"
#include "models/export/onnx/translate.h"
#include "models/export/onnx/write.h"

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
    statement.value = {.op = ir::Op::div, .args = {{.number = 1}, statement.value}};
  }
  return statement;
}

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

Spread reduced(const Space& space, const Joining& joining) {
  const Type type = working_type(space.statement());
  if (auto product = type == Type::f32 ? as_product(space) : std::nullopt) return *product;
  Reads reads(space);
  const Spread value = evaluate_as(type, space.statement().value, reads);
  const Spread neutral{typed_number(space.net(), joining.neutral.value(), type), {}};
  return space.reduce(joining.reduce_op, reads.masked(value, neutral),
                      without(space.order(), space.statement().target.iterators()));
}

// Set, power and relu-gate reach each element once, so its new value can be worked out and then set.
Spread updated(const Space& space, const std::function<void()>& reset) {
  const Statement& statement = space.statement();
  Reads reads(space);
  const Type type = working_type(statement);
  Spread value =
      statement.on_integers ? evaluate_as(type, statement.value, reads) : evaluate(statement.value, reads);
  reset();
  if (statement.accumulator == Accumulator::set && !reads.skips()) return value;
  const Spread old = Reads(space).load(statement.target);
  const Spread result = compute(space, ir::accumulator_info(statement.accumulator).op, {old, value}, type);
  return reads.masked(space.as(old.value.type, result), old);
}

}  // namespace

void translate(Context& context, const detail::Assign& assign) {
  context.net.label(context.state.name_of(assign.target.id()));
  Variable& variable = context.variable(assign.target.id());
  if (!assign.logic) return variable.fill(assign.value->number);
  const auto read = [&](UnitIterators units) {
    return with_fewer_accumulators(statement_of(context.state, assign, context.collapsed, units));
  };
  // The right side is read first.
  const auto reset = [&] {
    if (assign.reset) variable.fill(ir::accumulator_info(assign.accumulator).neutral);
  };

  const Statement statement = read(UnitIterators::drop);
  if (is_fill(statement)) return variable.fill(statement.value.number);
  const Joining joining = joining_of(statement.accumulator);
  if (const auto whole =
          statement.on_integers ? std::nullopt : as_windows(context, read(UnitIterators::keep))) {
    reset();
    return write_whole(context.net, variable, *whole, joining);
  }
  const Space space(context, statement);
  if (joining.op.empty() && !without(space.order(), statement.target.iterators()).empty()) {
    throw context.state.error_in(assign,
                                 "its indices may collide, which set, power and relu-gate do not allow");
  }
  const Spread contribution = joining.op.empty() ? updated(space, reset) : reduced(space, joining);
  reset();
  write(space, contribution, joining);
}

}  // namespace graft::to_onnx
