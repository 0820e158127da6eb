#include "optim/optimizer.h"

#include <algorithm>

#include "framework/tensor/gather/gradient_ledger.h"
#include "optim/detail/code_reads.h"
#include "optim/detail/identity.h"
#include "optim/detail/loss_parameters.h"
#include "optim/detail/optimizer_settings.h"
#include "optim/detail/step_scalars.h"
#include "optim/gradient_norm.h"
#include "optim/option_checks.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

constexpr const char* first_prefix = "optimizer";

Optimizer::Status declare_status(const Scope& scope) {
  const StateOptions counter{.type = ElementType::i32, .saved = Saved::with_training};
  return {.steps = scope.state("step", {}, counter),
          .skipped = scope.state("skipped", {}, counter),
          .skipped_in_a_row = scope.state("skipped_in_a_row", {}, counter),
          .grad_norm = scope.state("grad_norm", {}, {.saved = Saved::never}),
          .lr = scope.state("lr", {}, {.saved = Saved::never})};
}

OptimizerSpec checked(OptimizerSpec spec) {
  const OptionChecks checks(spec.name);
  if (!spec.rule) checks.fail("the optimizer has no rule");
  checks.at_least("weight_decay", spec.weight_decay, 0).at_least("clip", spec.clip, 0);
  for (const ParameterGroup& group : spec.groups) {
    if (!group.members) checks.fail("a parameter group does not say which its members are");
    checks.at_least("a group's lr_scale", group.lr_scale, 0);
    checks.at_least("a group's weight_decay", group.weight_decay.value_or(0), 0);
  }
  // The last group takes all that the others leave.
  spec.groups.push_back({.members = [](const Tensor&) { return true; }, .may_be_empty = true});
  return spec;
}

// A rate or a weight of the loss that the program sets between steps is part of where training stands.
void save_scalars(const Tensor& loss, const Code& rate, const Code& update) {
  detail::save_scalars_with_training(detail::tensors_read_by(rate));
  detail::save_symbols_with_training(detail::tensors_read_by(rate));
  detail::save_scalars_with_training(detail::tensors_read_by(update));
  detail::save_scalars_with_training(detail::tensors_behind(loss));
}

}  // namespace

Optimizer::Optimizer(const Tensor& loss, OptimizerSpec spec)
    : loss_(loss),
      spec_(checked(std::move(spec))),
      prefix_(unused_scope(loss.graph(), first_prefix, "step").name()),
      status_(declare_status(loss.graph().scope() / prefix_)),
      steps_(loss.graph().scope() / prefix_, loss, status_.steps) {
  const Code step = update();  // Writing the code declares the rule's state.
  const Code rate = loss.graph().code("rate", [&] { status_.lr.value() = spec_.lr(status_.steps); });
  save_scalars(loss, rate, step);
  settings_ = detail::settings_of(spec_, steps_.parameters());
  settings_["lr"] = detail::formula_text(rate, status_.steps);

  const auto setting = [](const auto& each) { return text(each.first, '=', each.second); };
  const std::string all_settings =
      text(spec_.name, spec_.weight_decay, spec_.clip, join(settings_, " ", setting));
  const std::vector<Tensor> own = detail::picked_by(spec_.only, steps_.parameters());
  detail::declare_identity(loss.graph().scope() / prefix_, own, loss, all_settings);
}

std::vector<Tensor> Optimizer::parameters() const {
  moves_.check("an optimizer");
  return detail::picked_by(spec_.only, parameters_of(loss_));
}

Code Optimizer::update() const {
  moves_.check("an optimizer");
  const std::vector<Tensor> trained = detail::parameters_to_train(spec_.name, loss_, spec_.only);
  const Graph graph = loss_.graph();
  return graph.code(spec_.name, [&] {
    detail::note_written_for(loss_, "the optimizer's update()", trained);
    const Expr finite = measure_gradients(trained, status_.grad_norm);
    status_.lr.value() = spec_.lr(status_.steps);
    status_.skipped.value() += finite == 0;
    status_.skipped_in_a_row.value() = select(finite, 0, status_.skipped_in_a_row.value() + 1);
    graph.when(finite, [&] {
      status_.steps.value() += 1;
      update_weights(trained);
    });
    if (staged_state(loss_).empty()) return;
    graph.when(finite == 0, [&] { undo_state(loss_).include(); });
    commit_state(loss_).include();
  });
}

void Optimizer::update_weights(const std::vector<Tensor>& parameters) const {
  const Graph graph = loss_.graph();
  detail::StepScalars scalars(graph.scope() / prefix_, steps_);
  const bool are_all_trained = parameters.size() == steps_.parameters().size();
  const Code updates = graph.code("weights", [&] {
    for (const Tensor& parameter : parameters) {
      const size_t number = detail::group_of(spec_, parameter);
      const ParameterGroup& group = spec_.groups[number];
      const auto once = [&](const std::string& name, const Expr& value) {
        return scalars.get(text("group", number, '.', name), value, parameter);
      };
      Expr grad = parameter.grad();
      if (spec_.clip > 0)
        grad = grad * scalars.get("clip", clip_factor(status_.grad_norm, spec_.clip), parameter);
      // `once` computes its value for frozen parameters too, and must not meet a step 0.
      const Expr step = are_all_trained ? steps_.of(parameter) : max(steps_.of(parameter), 1);
      Expr lr = status_.lr;
      if (group.lr_scale != 1) lr = once("lr", group.lr_scale * lr);
      spec_.rule({.weight = parameter.value(),
                  .grad = grad,
                  .lr = lr,
                  .step = step,
                  .weight_decay = group.weight_decay.value_or(spec_.weight_decay),
                  .state = [&](const std::string& name) { return state_of(parameter, name).value(); },
                  .once = once});
    }
  });
  const Code all = sequence({scalars.code(), updates});
  // Each parameter's missed steps are counted only if the rule asks for its step number.
  const auto is_missed = [&](const Tensor& read) { return read.is(steps_.missed()); };
  if (std::ranges::any_of(detail::tensors_read_by(all), is_missed)) steps_.pass_over_all_but(parameters);
  all.include();
}

Tensor Optimizer::state_of(const Tensor& parameter, const std::string& name) const {
  return steps_.state(parameter, prefix_ == first_prefix ? name : text(prefix_, '.', name));
}

void Optimizer::check_divergence(int limit) const {
  OptionChecks("check_divergence").at_least("limit", limit, 1);
  const auto count = [](const Tensor& counter) { return counter.integers()[0]; };
  if (count(status_.skipped_in_a_row) < limit) return;
  throw Error(text("training has diverged: the gradients of '", loss_.name(), "' were not finite ",
                   count(status_.skipped_in_a_row), " times in a row after step ", count(status_.steps),
                   ", at a learning rate of ", status_.lr.item(),
                   ". Lower the rate, or look for NaN and infinity in the data"));
}

}  // namespace graft
