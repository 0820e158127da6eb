// The function that wrote a scan's body cannot be called again: what it captured may be gone, and it would
// draw other random numbers. So its tensors are copied, each with its temporaries, its code and its loops.

#include "framework/tensor/detail/copy_body.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "framework/tensor/detail/copy_code.h"
#include "framework/tensor/detail/mentions.h"
#include "framework/tensor/detail/refusal.h"
#include "framework/tensor/detail/scan_record.h"

namespace graft::detail {
namespace {

class BodyCopier {
 public:
  BodyCopier(GraphState& state, TensorId core)
      : state_(state), core_(core), scan_(*state.tensors[core].scan) {}

  ScanResult copy(const ScanStep& step) {
    if (!state_.tensors[core_].stages.empty()) fail("its body updates state, as batch norm does in training");
    replace(scan_.counter, step.index);
    for (size_t i = 0; i < scan_.carries.size(); ++i) replace(scan_.carries[i], step.carries[i]);
    for (size_t i = 0; i < scan_.slices.size(); ++i) replace(scan_.slices[i], step.slices[i]);

    find_body();
    add_scopes();
    // In order of creation, on which operators rely to tell their operands from their temporaries.
    for (const TensorId id : tensors_) add_without_code(id);
    for (const TensorId id : tensors_) copy_code(state_.tensors[id], state_.tensors[copy_of(id)]);
    for (const ScopeId scope : inner_scopes_)
      state_.scopes[scope_copies_.at(scope)].counter = copy_of(state_.scopes[scope].counter);

    ScanResult result;
    for (const TensorId id : scan_.next_carries) result.carries.push_back(state_.handle(copy_of(id)));
    for (const TensorId id : scan_.outputs) result.outputs.push_back(state_.handle(copy_of(id)));
    return result;
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw Error(
        text("grad cannot go through the scan at ", to_string(state_.tensors[core_].where), ", as ", reason));
  }

  void replace(TensorId id, const Tensor& copy) {
    for (const Field field : {Field::value, Field::grad}) copies_[{id, field}] = {Internals::id(copy), field};
  }

  // What lies outside the body stands for itself.
  TensorId copy_of(TensorId id) const {
    const auto found = copies_.find({id, Field::value});
    return found != copies_.end() ? found->second.first : id;
  }
  std::optional<TensorId> copy_of(const std::optional<TensorId>& id) const {
    return id ? std::optional(copy_of(*id)) : std::nullopt;
  }

  bool is_in_body(ScopeId scope) const {
    while (scope != scan_.scope && scope != root_scope) scope = state_.scopes[scope].parent;
    return scope == scan_.scope;
  }

  void find_body() {
    std::vector<TensorId> pending = scan_.next_carries;
    pending.insert(pending.end(), scan_.outputs.begin(), scan_.outputs.end());
    while (!pending.empty()) {
      const TensorId id = pending.back();
      pending.pop_back();
      const bool is_given = copy_of(id) != id;
      if (is_given || !is_in_body(state_.tensors[id].scope) || !tensors_.insert(id).second) continue;
      Mentions mentions;
      mentions.add(state_.tensors[id]);
      pending.insert(pending.end(), mentions.tensors.begin(), mentions.tensors.end());
      pending.insert(pending.end(), mentions.handles.begin(), mentions.handles.end());
      for (const ScopeId scope : mentions.scopes) {
        if (scope != scan_.scope && is_in_body(scope)) inner_scopes_.insert(scope);
      }
    }
  }

  // A scope comes after its parent.
  void add_scopes() {
    scope_copies_[scan_.scope] = state_.current_scope();
    for (const ScopeId scope : inner_scopes_) {
      const ScopeId added = state_.add_scope();
      state_.scopes[added].parent = scope_copies_.at(state_.scopes[scope].parent);
      scope_copies_[scope] = added;
    }
  }

  void add_without_code(TensorId id) {
    const TensorRecord& model = state_.tensors[id];
    TensorRecord record{.type = model.type,
                        .name = model.name,
                        .role = model.role,
                        .where = model.where,
                        .traits = model.traits,
                        .requirements = model.requirements,
                        .has_grad = model.has_grad,
                        .requires_grad = model.requires_grad};
    const Tensor added =
        state_.add(std::move(record), OpenShape::exactly(state_.shape_of(id)), shape::ShapeKind::derived);
    state_.tensors[Internals::id(added)].scope = scope_copies_.at(model.scope);
    state_.roots.make_internal(Internals::id(added));
    replace(id, added);
  }

  void copy_code(const TensorRecord& model, TensorRecord& record) {
    record.named_by = copy_of(model.named_by);
    record.owner = copy_of(model.owner);
    record.differentiates = copy_of(model.differentiates);
    for (const TensorId operand : model.operands) record.operands.push_back(copy_of(operand));
    record.forward = renamed(state_, model.forward, copies_);
    record.backprop = renamed(state_, model.backprop, copies_);
    move_to_new_scopes(record.forward);
    move_to_new_scopes(record.backprop);
    if (model.scan == nullptr) return;
    ScanRecord inner = *model.scan;
    inner.scope = scope_copies_.at(inner.scope);
    for_each_tensor_in(inner, [&](TensorId& id) { id = copy_of(id); });
    record.scan = std::make_shared<const ScanRecord>(std::move(inner));
  }

  void move_to_new_scopes(Steps& steps) const {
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

  GraphState& state_;
  TensorId core_;
  const ScanRecord& scan_;
  std::set<TensorId> tensors_;      // Those to copy.
  std::set<ScopeId> inner_scopes_;  // Of the loops and conditions in their code.
  std::map<Array, Array> copies_;
  std::map<ScopeId, ScopeId> scope_copies_;
};

}  // namespace

ScanResult copy_of_body(GraphState& state, TensorId core, const ScanStep& step) {
  return BodyCopier(state, core).copy(step);
}

}  // namespace graft::detail
