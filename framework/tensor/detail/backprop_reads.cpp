#include "framework/tensor/detail/backprop_reads.h"

#include <variant>

#include "framework/tensor/detail/reach.h"

namespace graft::detail {
namespace {

class BackpropReads {
 public:
  BackpropReads(const GraphState& state, ScopeId scope) : state_(state), scope_(scope) {}

  std::set<TensorId> of(const std::vector<TensorId>& roots) {
    note(BackpropStep{.roots = roots, .within = scope_});
    return needed_;
  }

 private:
  void note(const Steps& steps) {
    for (const Step& step : steps) std::visit([&](const auto& kind) { note(kind); }, step);
  }

  void note(const AssignPtr& assign) {
    for_each_read(*assign, [&](const Ref& ref) {
      if (ref.field != Field::value || state_.tensors[ref.id()].scope != scope_) return;
      const bool is_counter = state_.scopes[scope_].counter == ref.id();
      if (!is_counter && !written_.contains(ref.id())) needed_.insert(ref.id());
    });
    if (assign->target.field == Field::value) written_.insert(assign->target.id());
  }

  // The backprop of a scan inside this one holds such a step too.
  void note(const BackpropStep& backprop) {
    const auto is_inside = [&](TensorId id) {
      return state_.tensors[id].scope == backprop.within && state_.tensors[id].has_grad;
    };
    for (const TensorId id : reach(state_, backprop.roots, is_inside)) note(state_.tensors[id].backprop);
  }

  template <class Other>
  void note(const Other& step) {
    if constexpr (requires { step.body; }) note(step.body);
  }

  const GraphState& state_;
  ScopeId scope_;
  std::set<TensorId> needed_;
  std::set<TensorId> written_;
};

}  // namespace

std::set<TensorId> values_read_by_backprop(const GraphState& state, ScopeId body,
                                           const std::vector<TensorId>& roots) {
  return BackpropReads(state, body).of(roots);
}

}  // namespace graft::detail
