#include "optim/detail/step_scalars.h"

#include <algorithm>

#include "framework/tensor/detail/state.h"

namespace graft::detail {

StepScalars::StepScalars(Scope scope, const ParameterSteps& steps)
    : scope_(std::move(scope)), steps_(steps), vectors_{steps.missed()} {}

Expr StepScalars::get(const std::string& name, const Expr& value, const Tensor& parameter) {
  Tensor& defined = defined_[name];
  if (!defined) defined = define(name, value);
  return defined.rank() == 0 ? defined.value() : defined.value()(steps_.position(parameter));
}

// The value reads the elements of the parameter that asked first. Its statement reads each one's in turn.
Tensor StepScalars::define(const std::string& name, const Expr& value) {
  const Index each = iterate(steps_.missed().size(0));
  bool is_vector = false;
  const Expr for_each = Internals::expr(map_refs(Internals::term(value), [&](Ref& ref) {
    if (std::ranges::none_of(vectors_, [&](const Tensor& vector) { return vector.is(ref.tensor); })) return;
    ref = Internals::left(ref.tensor.value()(each)).ref;
    is_vector = true;
  }));

  const Graph& graph = scope_.graph();
  Tensor defined = graph.local(scope_.name(name), is_vector ? steps_.missed().shape() : Shape{});
  const Place target = is_vector ? defined.value()(each) : defined.value();
  code_.push_back(graph.code(name, [&] { target = for_each; }));
  if (is_vector) vectors_.push_back(defined);
  return defined;
}

}  // namespace graft::detail
