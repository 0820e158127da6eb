// The C++ function that wrote a body cannot be called again: what it captured may be gone, and it would draw
// other random numbers. So its tensors are copied, each with its temporaries, its code and its loops.

#include "framework/tensor/detail/copy_tensors.h"

#include <utility>

#include "framework/tensor/detail/mentions.h"
#include "framework/tensor/detail/refusal.h"
#include "framework/tensor/detail/scan_record.h"

namespace graft::detail {

void TensorCopier::leave(ScopeId body) {
  const std::optional<TensorId> function = state_.scopes[body].function;
  std::erase_if(copies_, [&](const auto& entry) {
    const TensorId original = entry.first.first;
    return state_.scopes[state_.tensors[original].scope].function == function;
  });
  bodies_.erase(body);
}

bool TensorCopier::is_in_body(ScopeId scope) const {
  while (!bodies_.contains(scope) && scope != root_scope) scope = state_.scopes[scope].parent;
  return scope != root_scope;
}

void TensorCopier::replace(TensorId id, const Tensor& copy) {
  for (const Field field : {Field::value, Field::grad}) copies_[{id, field}] = {Internals::id(copy), field};
}

std::vector<Tensor> TensorCopier::copy(const std::vector<TensorId>& wanted) {
  std::set<ScopeId> inner_scopes;  // Of the loops and conditions in the tensors' code.
  const std::set<TensorId> missing = find_missing(wanted, inner_scopes);
  add_scopes(inner_scopes);
  // In order of creation, on which operators rely to tell their operands from their temporaries.
  for (const TensorId id : missing) add_without_code(id);
  for (const TensorId id : missing) copy_code(state_.tensors[id], state_.tensors[copy_of(id)]);
  for (const ScopeId scope : inner_scopes)
    state_.scopes[scope_copies_.at(scope)].counter = copy_of(state_.scopes[scope].counter);

  std::vector<Tensor> copies;
  for (const TensorId id : wanted) copies.push_back(state_.handle(copy_of(id)));
  return copies;
}

TensorId TensorCopier::copy_of(TensorId id) const {
  const auto found = copies_.find({id, Field::value});
  return found != copies_.end() ? found->second.first : id;
}

std::optional<TensorId> TensorCopier::copy_of(const std::optional<TensorId>& id) const {
  return id ? std::optional(copy_of(*id)) : std::nullopt;
}

std::set<TensorId> TensorCopier::find_missing(std::vector<TensorId> pending,
                                              std::set<ScopeId>& inner_scopes) const {
  std::set<TensorId> missing;
  while (!pending.empty()) {
    const TensorId id = pending.back();
    pending.pop_back();
    const TensorRecord& record = state_.tensors[id];
    const bool is_given = has_copy(id) || record.callable != nullptr;
    if (is_given || !is_in_body(record.scope) || !missing.insert(id).second) continue;
    Mentions mentions;
    mentions.add(record);
    pending.insert(pending.end(), mentions.tensors.begin(), mentions.tensors.end());
    pending.insert(pending.end(), mentions.handles.begin(), mentions.handles.end());
    for (const ScopeId scope : mentions.scopes) {
      if (!bodies_.contains(scope) && is_in_body(scope)) inner_scopes.insert(scope);
    }
  }
  return missing;
}

// A scope comes after its parent.
void TensorCopier::add_scopes(const std::set<ScopeId>& inner_scopes) {
  for (const ScopeId body : bodies_) scope_copies_[body] = state_.current_scope();
  for (const ScopeId scope : inner_scopes) {
    const ScopeId added = state_.add_scope();
    state_.scopes[added].parent = scope_copies_.at(state_.scopes[scope].parent);
    scope_copies_[scope] = added;
  }
}

void TensorCopier::add_without_code(TensorId id) {
  const TensorRecord& model = state_.tensors[id];
  TensorRecord record{.type = model.type,
                      .name = model.name,
                      .role = model.role,
                      .where = model.where,
                      .traits = model.traits,
                      .requirements = model.requirements,
                      .has_grad = model.has_grad,
                      .requires_grad = model.requires_grad,
                      .copies_may_have_grad = model.copies_may_have_grad};
  const Tensor added =
      state_.add(std::move(record), OpenShape::exactly(state_.shape_of(id)), shape::ShapeKind::derived);
  state_.tensors[Internals::id(added)].scope = scope_copies_.at(model.scope);
  state_.roots.make_internal(Internals::id(added));
  replace(id, added);
}

void TensorCopier::copy_code(const TensorRecord& model, TensorRecord& record) {
  if (!model.stages.empty()) fail("its body updates state, as batch norm does in training");
  record.named_by = copy_of(model.named_by);
  record.owner = copy_of(model.owner);
  record.differentiates = copy_of(model.differentiates);
  for (const TensorId operand : model.operands) record.operands.push_back(copy_of(operand));
  record.forward = on_copies(model.forward);
  record.backprop = on_copies(model.backprop);
  move_to_new_scopes(record.forward);
  move_to_new_scopes(record.backprop);
  if (model.scan == nullptr) return;
  ScanRecord inner = *model.scan;
  inner.scope = scope_copies_.at(inner.scope);
  for_each_tensor_in(inner, [&](TensorId& id) { id = copy_of(id); });
  record.scan = std::make_shared<const ScanRecord>(std::move(inner));
}

void TensorCopier::move_to_new_scopes(Steps& steps) const {
  for (Step& step : steps) {
    if (auto* block = std::get_if<BlockStep>(&step)) {
      block->made = {};
    } else if (auto* loop = std::get_if<LoopStep>(&step)) {
      loop->scope = scope_copies_.at(loop->scope);
      loop->counter = copy_of(loop->counter);
    } else if (auto* when = std::get_if<WhenStep>(&step)) {
      when->scope = scope_copies_.at(when->scope);
      when->condition = copy_of(when->condition);
    } else if (auto* backprop = std::get_if<BackpropStep>(&step)) {
      if (backprop->within) backprop->within = scope_copies_.at(*backprop->within);
      for (TensorId& root : backprop->roots) root = copy_of(root);
    } else if (!std::holds_alternative<AssignPtr>(step) && refusal_in(step) == nullptr) {
      fail("an operator in its body has a merge or lazy code");
    }
    if (Steps* body = body_of(step)) move_to_new_scopes(*body);
  }
}

}  // namespace graft::detail
