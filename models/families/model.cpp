#include "models/families/model.h"

#include <span>
#include <vector>

#include "models/families/adapters.h"
#include "models/families/family.h"
#include "ops/gather.h"
#include "ops/reshape.h"
#include "optim/option_checks.h"

namespace graft {
namespace {

// Each of these two checks x, and gives the shape in which `forward` takes it.

Shape shape_as_tokens(const Tensor& x, const ModelSettings& settings) {
  const Shape given = x.shape();
  if (holds_floats(x.type()) || given.rank() != 2) {
    const char* const contents = holds_integers(x.type()) ? "" : "floats of ";
    OptionChecks(settings.kind)
        .fail(text('\'', x.name(), "' must be integer tokens [n, length], and is ", contents,
                   to_string(given)));
  }
  return {.batch = given.axes()};
}

Shape shape_as_samples(const Tensor& x, const ModelSettings& settings) {
  const Shape given = x.shape();
  const Sizes sample(settings.input.begin(), settings.input.end());
  if (given.rank() == 0 || given.after(1).sizes() != sample) {
    OptionChecks(settings.kind)
        .fail(text('\'', x.name(), "' must be [n, ", join(settings.input, ", "), "], and is ",
                   to_string(given)));
  }
  return {.batch = {given.axes()[0]}, .output = given.after(1).axes()};
}

void freeze_all_but_adapters(std::span<const Tensor> parameters) {
  for (const Tensor& parameter : parameters) {
    if (!is_adapter(parameter)) parameter.freeze();
  }
}

}  // namespace

Tensor Model::operator()(const Tensor& x, Mode mode) const {
  const Shape wanted =
      settings_.is_language_model() ? shape_as_tokens(x, settings_) : shape_as_samples(x, settings_);
  return forward(x.shape() == wanted ? x : reshape(x, wanted), mode);
}

void Model::merge_adapters() const {
  std::vector<Code> merges;
  for (const Linear& layer : linear_layers_) {
    if (layer.adapter() != nullptr) merges.push_back(layer.merge_adapter());
  }
  if (!merges.empty()) return graph_.compile(sequence(merges)).run();
  // To do nothing would export the weights without what was learnt.
  if (settings_.lora_rank != 0)
    OptionChecks(settings_.kind).fail("only a model from make_model knows its adapters");
}

Tensor pick_rows(const Tensor& sequences, const Tensor& rows) {
  return embedding(flatten(sequences, 0, 1), rows);
}

Tensor LanguageModel::forward_at(const Tensor& tokens, const Tensor& rows, Mode mode) const {
  return pick_rows((*this)(tokens, mode), rows);
}

std::optional<int64_t> LanguageModel::window() const {
  if (!settings().family().context_is_limit) return std::nullopt;
  return settings().context;
}

std::unique_ptr<Model> make_model(const Scope& scope, const ModelSettings& settings) {
  const ModelSettings all = settings.completed();
  const size_t earlier_parameters = scope.graph().parameters().size();
  std::unique_ptr<Model> model;
  const std::vector<Linear> layers = linear_layers_made_by([&] { model = all.family().build(scope, all); });

  const OptionChecks checks(all.kind);
  if (!model) checks.fail("the family's `build` gave no model");
  if (all.is_language_model() && dynamic_cast<const LanguageModel*>(model.get()) == nullptr) {
    checks.fail("its model must derive from LanguageModel, as the family takes tokens");
  }
  model->linear_layers_ = layers;
  if (all.lora_rank != 0) {
    for (const Linear& layer : layers_to_adapt(*model)) layer.add_adapter(all.lora_rank, all.lora_alpha);
    const std::vector<Tensor> parameters = scope.graph().parameters();
    freeze_all_but_adapters(std::span(parameters).subspan(earlier_parameters));
  }
  return model;
}

}  // namespace graft
