#include "optim/parameter_steps.h"

#include <algorithm>
#include <string>

#include "framework/io/training_state.h"
#include "optim/detail/loss_parameters.h"

namespace graft {

ParameterSteps::ParameterSteps(const Scope& scope, const Tensor& loss, Tensor shared_count)
    : parameters_(detail::all_parameters_of(loss)),
      shared_count_(std::move(shared_count)),
      missed_(scope.state(missed_steps_name, {.output = {parameters_.size()}},
                          {.type = ElementType::i32, .saved = Saved::with_training})) {}

int64_t ParameterSteps::position(const Tensor& parameter) const {
  return std::ranges::lower_bound(parameters_, parameter.name(), {}, &Tensor::name) - parameters_.begin();
}

void ParameterSteps::pass_over_all_but(const std::vector<Tensor>& stepping) const {
  if (stepping.size() == parameters_.size()) return;
  std::vector<int32_t> misses(parameters_.size(), 1);
  for (const Tensor& parameter : stepping) misses[position(parameter)] = 0;
  missed_.value() += missed_.graph().constant(missed_.shape(), misses);
}

Tensor ParameterSteps::state(const Tensor& parameter, const std::string& name) const {
  Tensor declared = missed_.graph().find(text(parameter.name(), '.', name));
  // Anything else of that name is the user's, and declaring the state says so.
  if (declared && declared.saved() == Saved::with_training) return declared;
  missed_.integers()[position(parameter)] = shared_count_.integers()[0];
  return parameter.state(name);
}

}  // namespace graft
