#include "models/families/model.h"

#include <algorithm>
#include <span>
#include <vector>

#include "models/families/adapters.h"
#include "models/families/family.h"
#include "models/families/text_encoder.h"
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
  const bool takes_any_size = settings.family().takes_any_size;
  const auto fits = [&](const Sizes& sizes) {
    return takes_any_size ? sizes.size() == sample.size() && sizes[0] == sample[0] : sizes == sample;
  };
  if (given.rank() == 0 || !fits(given.after(1).sizes())) {
    const std::string wanted =
        takes_any_size ? text(settings.input[0], ", height, width") : join(settings.input, ", ");
    OptionChecks(settings.kind)
        .fail(text('\'', x.name(), "' must be [n, ", wanted, "], and is ", to_string(given)));
  }
  return {.batch = {given.axes()[0]}, .output = given.after(1).axes()};
}

// As in PEFT, a classifier's head is small, often new, and trained whole.
void freeze_for_adapters(const Model& model, std::span<const Tensor> parameters) {
  const bool trains_head = model.settings().outputs > 0;
  for (const Tensor& parameter : parameters) {
    const bool is_trained = is_adapter(parameter) || (trains_head && model.is_in_head(parameter.name()));
    if (!is_trained) parameter.freeze();
  }
}

[[noreturn]] void refuse_lack_of_trunk(const ModelSettings& settings) {
  OptionChecks(settings.kind).fail("this model is not split into a trunk and a head");
}

}  // namespace

Tensor Model::checked_input(const Tensor& x) const {
  const bool takes_ids = holds_ids(settings_.family().takes);
  const Shape wanted = takes_ids ? shape_as_tokens(x, settings_) : shape_as_samples(x, settings_);
  return x.shape() == wanted ? x : reshape(x, wanted);
}

Tensor Model::operator()(const Tensor& x, Mode mode) const { return forward(checked_input(x), mode); }

bool Model::has_trunk() const { return settings_.family().has_trunk(); }

Tensor Model::features(const Tensor& x, Mode mode) const { return forward_trunk(checked_input(x), mode); }

Tensor Model::head(const Tensor& features, Mode mode) const {
  const Shape given = features.shape();
  if (given.rank() != 2) {
    OptionChecks(settings_.kind)
        .fail(text('\'', features.name(), "' must be features [n, width], and is ", to_string(given)));
  }
  const Shape wanted{.batch = {given.axes()[0]}, .output = {given.axes()[1]}};
  return forward_head(given == wanted ? features : reshape(features, wanted), mode);
}

Tensor Model::forward_trunk(const Tensor& /*x*/, Mode /*mode*/) const { refuse_lack_of_trunk(settings_); }

Tensor Model::forward_head(const Tensor& /*features*/, Mode /*mode*/) const {
  refuse_lack_of_trunk(settings_);
}

bool Model::is_in_head(const std::string& tensor) const {
  const std::string prefix = scope_name_.empty() ? "" : scope_name_ + '.';
  const auto holds_it = [&](const std::string& layer) { return tensor.starts_with(prefix + layer + '.'); };
  return std::ranges::any_of(settings_.family().head_layers, holds_it);
}

void Model::merge_adapters() const {
  std::vector<Code> merges;
  for (const Linear& layer : linear_layers_) {
    if (layer.adapter() != nullptr) merges.push_back(layer.merge_adapter());
  }
  if (!merges.empty()) return graph_.compile({.precision = Precision::f32}, sequence(merges)).run();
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
  if (all.family().takes == SampleKind::texts && dynamic_cast<const TextEncoder*>(model.get()) == nullptr) {
    checks.fail("its model must derive from TextEncoder, as the family takes texts");
  }
  model->scope_name_ = scope.name();
  model->linear_layers_ = layers;
  if (all.lora_rank != 0) {
    for (const Linear& layer : layers_to_adapt(*model)) layer.add_adapter(all.lora_rank, all.lora_alpha);
    const std::vector<Tensor> parameters = scope.graph().parameters();
    freeze_for_adapters(*model, std::span(parameters).subspan(earlier_parameters));
  }
  return model;
}

}  // namespace graft
