// Gathers one statement: first the code of what it reads and writes, then the statement itself. Backprop
// statements on gradients that do not exist are left out. If w is frozen and x is an input:
//
//   b.grad += y.grad                   b.grad += y.grad
//   w.grad += y.grad * x      =>
//   x.grad += y.grad * w

#include <algorithm>
#include <optional>
#include <vector>

#include "framework/base/error.h"
#include "framework/tensor/gather/gatherer.h"

namespace graft::detail {
namespace {

// A tensor that `grad` made from an operator's backprop must see that operator's result, operands and staged
// state as its forward code left them. Gives the operator, if the reader is such a tensor and the value is
// one of those.
std::optional<TensorId> operator_served(const GraphState& state, std::optional<TensorId> reader,
                                        TensorId value) {
  const std::optional<TensorId> op = reader ? state.tensors[*reader].differentiates : std::nullopt;
  if (!op) return std::nullopt;
  const TensorRecord& record = state.tensors[*op];
  const auto is_among = [&](const std::vector<TensorId>& ids) { return std::ranges::count(ids, value) > 0; };
  return value == *op || is_among(record.operands) || is_among(record.stages) ? op : std::nullopt;
}

}  // namespace

void Gatherer::emit(const AssignPtr& assign, const Context& context) {
  if (is_left_out(*assign, context)) return;
  if (context.run == Run::replay && !context.is_backprop && context.owner)
    require_replayable(*assign, *context.owner);
  if (assign->logic) state_.solver.close_members(*assign->logic);

  Context reading = context;
  if (context.is_programs()) {
    reading.asker = assign.get();
    note_programs_statement(*assign);
  }
  for_each_read(*assign, [&](const Ref& ref) { read(ref, reading); });
  const bool accumulates = assign->accumulator != ir::Accumulator::set && !assign->reset;
  if (accumulates) {
    read(assign->target, context);
  } else {
    overwrite(assign->target, context);
  }

  for_each_leaf(*assign->value, [&](const Term& leaf) {
    if (leaf.op != ir::Op::random) return;
    ++draws_;
    if (context.run == Run::fresh) note_draw();
  });
  note_write(*assign, context);
  add(assign);
}

void Gatherer::emit(const ExchangeStep& exchange, const Context& context) {
  if (context.is_programs()) roots_.add_exchange(exchange);
  read(exchange.source, context);
  need(exchange.buffer, context);
  add(exchange);
}

bool Gatherer::is_left_out(const Assign& assign, const Context& context) {
  if (!context.is_backprop) {
    const bool updates_state = state_.tensors[assign.target.id()].stored != nullptr;
    return updates_state && context.run == Run::replay;
  }
  const auto exists = [&](const Ref& ref) { return ref.field == Field::value || gradients_.needs(ref.id()); };
  bool all_exist = exists(assign.target);
  for_each_read(assign, [&](const Ref& ref) { all_exist &= exists(ref); });
  return !all_exist;
}

void Gatherer::note_programs_statement(const Assign& assign) {
  roots_.add_statement(assign);
  std::vector<TensorId> values_read;
  for_each_read(assign, [&](const Ref& ref) {
    if (ref.field == Field::value) values_read.push_back(ref.id());
    if (ref.field == Field::grad) ledger_.read(ref.id());
  });
  if (assign.target.field == Field::grad) ledger_.rewritten(assign.target.id());
  renew_for(&assign, values_read);
}

void Gatherer::note_write(const Assign& assign, const Context& context) {
  if (assign.target.field != Field::value || assign.restores || context.is_backprop) return;
  const TensorId target = assign.target.id();
  timeline_.written(target, assign.where);
  if (!context.owner) {
    facts_[target].is_assigned = true;
    return;
  }
  const auto& stored = state_.tensors[target].stored;
  if (stored != nullptr && stored->stages) note_update(target, *context.owner);
}

void Gatherer::read(const Ref& ref, const Context& context) {
  prepare(ref, context);
  const TensorId id = ref.id();
  if (ref.field == Field::value) {
    if (context.owner && context.is_backprop) timeline_.read_by_backprop(id, *context.owner);
    if (const auto op = operator_served(state_, context.owner, id)) timeline_.read_by_backprop(id, *op);
    return;
  }
  if (state_.tensors[id].stored == nullptr && !facts_[id].uses_grad) {
    throw Error(text("the gradient of ", state_.describe(id),
                     " is read, but this routine has not computed it: ",
                     "routines share only the gradients of parameters"));
  }
  facts_[id].uses_grad = true;
}

void Gatherer::overwrite(const Ref& ref, const Context& context) {
  prepare(ref, context);
  if (ref.field == Field::grad) facts_[ref.id()].uses_grad = true;
}

// Sees to it that the value or the gradient exists at this point of the code.
void Gatherer::prepare(const Ref& ref, const Context& context) {
  const TensorId id = ref.id();
  need(id, context);
  state_.solver.close(ref.rest);
  if (state_.tensors[id].callable != nullptr)
    throw Error(text(state_.describe(id), " is a function, not a tensor"));
  if (ref.field == Field::value) {
    if (!operator_served(state_, context.owner, id)) note_use_of_state(id, context);
  } else if (!gradients_.needs(id)) {
    throw Error(text(state_.describe(id), " has no gradient, as the parameters behind it are frozen"));
  }
}

}  // namespace graft::detail
