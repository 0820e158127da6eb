#include "optim/detail/optimizer_settings.h"

#include <algorithm>

#include "optim/detail/code_reads.h"
#include "optim/detail/identity.h"
#include "optim/option_checks.h"

namespace graft::detail {
namespace {

[[noreturn]] void refuse_empty(const OptimizerSpec& spec, const std::string& what,
                               const std::vector<Tensor>& parameters) {
  OptionChecks(spec.name).fail(
      text(what, " matches no parameter of the loss; one is called '", parameters[0].name(), '\''));
}

std::string group_text(const OptimizerSpec& spec, size_t number, const std::vector<Tensor>& parameters) {
  const ParameterGroup& group = spec.groups[number];
  const std::vector<Tensor> members =
      picked_by([&](const Tensor& parameter) { return group_of(spec, parameter) == number; }, parameters);
  if (members.empty() && !group.may_be_empty) {
    const std::string what = text("groups[", number, ']');
    if (picked_by(group.members, parameters).empty()) refuse_empty(spec, what, parameters);
    OptionChecks(spec.name).fail(what + " gets no parameter, as earlier groups take all that it matches");
  }
  return text(parameters_text(members), ", lr_scale ", group.lr_scale, ", weight_decay ",
              group.weight_decay.value_or(spec.weight_decay));
}

// The code is never run, so the weight can stand in for the gradient and the state.
std::string numbers_in_rule(const OptimizerSpec& spec, const Tensor& parameter) {
  const Place weight = parameter.value();
  const Code code = parameter.graph().code(spec.name, [&] {
    spec.rule({.weight = weight,
               .grad = weight,
               .lr = 1,
               .step = 1,
               .weight_decay = 0,
               .state = [&](const std::string& /*name*/) { return weight; },
               .once = [](const std::string& /*name*/, const Expr& value) { return value; }});
  });
  return join(numbers_in(code), " ");
}

}  // namespace

std::vector<Tensor> picked_by(const ParameterFilter& filter, std::vector<Tensor> parameters) {
  if (filter) std::erase_if(parameters, std::not_fn(filter));
  return parameters;
}

std::vector<Tensor> parameters_to_train(const std::string& optimizer, const Tensor& loss,
                                        const ParameterFilter& only) {
  std::vector<Tensor> trained = picked_by(only, parameters_of(loss));
  if (trained.empty()) {
    throw Error(text(optimizer, ": nothing to train: '", loss.name(),
                     "' depends on no parameter that is not frozen", only ? " and that `only` picks" : ""));
  }
  return trained;
}

size_t group_of(const OptimizerSpec& spec, const Tensor& parameter) {
  const auto picks = [&](const ParameterGroup& group) { return group.members(parameter); };
  return std::ranges::find_if(spec.groups, picks) - spec.groups.begin();
}

std::map<std::string, std::string> settings_of(const OptimizerSpec& spec,
                                               const std::vector<Tensor>& parameters) {
  std::map<std::string, std::string> settings;
  for (size_t number = 0; number + 1 < spec.groups.size(); ++number)
    settings[text("groups[", number, ']')] = group_text(spec, number, parameters);
  for (const auto& [name, filter] : spec.filters) {
    const std::vector<Tensor> picked = picked_by(filter, parameters);
    if (picked.empty()) refuse_empty(spec, name, parameters);
    settings[name] = parameters_text(picked);
  }
  const std::vector<Tensor> own = picked_by(spec.only, parameters);
  if (spec.only) settings["only"] = parameters_text(own);
  for (const auto& [name, number] : spec.numbers) settings[name] = text(number);
  if (spec.numbers.empty()) {
    const Tensor& trained = *std::ranges::find_if_not(own, &Tensor::is_frozen);
    settings["numbers"] = numbers_in_rule(spec, trained);
  }
  return settings;
}

}  // namespace graft::detail
