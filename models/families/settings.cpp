#include "models/families/settings.h"

#include <algorithm>
#include <limits>

#include "optim/option_checks.h"

namespace graft {
namespace {

// Far above real use, and low enough that a damaged file cannot make sizes overflow or building go on for
// hours.
constexpr int64_t max_size = std::numeric_limits<int32_t>::max() / 4;
constexpr int64_t max_layers = 1024;

// A setting that has no default here has no meaning for the kind.
std::vector<ModelSettings> all_defaults() {
  return {{.kind = "mlp", .hidden = {256, 128}},
          {.kind = "cnn", .hidden = {128}, .width = 32},
          {.kind = "resnet20", .width = 16},
          {.kind = "lstm", .hidden = {256}, .layers = 1, .width = 64, .context = 64},
          {.kind = "gru", .hidden = {256}, .layers = 1, .width = 64, .context = 64},
          {.kind = "gpt", .layers = 4, .heads = 4, .width = 128, .context = 64}};
}

ModelSettings defaults_of(const std::string& kind) {
  for (const ModelSettings& defaults : all_defaults()) {
    if (defaults.kind == kind) return defaults;
  }
  throw Error(text("there is no model '", kind, "': choose one of ", join(model_kinds(), ", ")));
}

void check_size(const OptionChecks& checks, std::string_view name, int64_t size, int64_t highest = max_size) {
  if (size < 1 || size > highest) checks.fail(text(name, " must be from 1 to ", highest, ", not ", size));
}

template <class Value>
void take_default(const OptionChecks& checks, std::string_view name, Value& value, const Value& usual) {
  if (value == Value{}) {
    value = usual;
  } else if (usual == Value{}) {
    checks.fail(text("this model has no setting '", name, '\''));
  }
}

// Recurrent models get one hidden size for each layer.
void match_hidden_to_layers(const OptionChecks& checks, ModelSettings& settings) {
  if (settings.hidden.size() == 1) settings.hidden.resize(settings.layers, settings.hidden[0]);
  if (std::ssize(settings.hidden) != settings.layers) {
    checks.fail(text("hidden has ", settings.hidden.size(), " sizes, but layers is ", settings.layers));
  }
}

}  // namespace

bool ModelSettings::is_language_model() const { return defaults_of(kind).context > 0; }

ModelSettings ModelSettings::completed() const {
  const ModelSettings defaults = defaults_of(kind);
  const OptionChecks checks(kind);
  const bool is_recurrent = defaults.layers > 0 && !defaults.hidden.empty();
  ModelSettings all = *this;
  if (is_recurrent && layers == 0) all.layers = std::ssize(hidden);

  const auto complete = [&](std::string_view name, int64_t ModelSettings::* size, int64_t highest) {
    take_default(checks, name, all.*size, defaults.*size);
    if (all.*size != 0) check_size(checks, name, all.*size, highest);
  };
  complete("layers", &ModelSettings::layers, max_layers);
  complete("heads", &ModelSettings::heads, max_size);
  complete("width", &ModelSettings::width, max_size);
  complete("context", &ModelSettings::context, max_size);
  take_default(checks, "hidden", all.hidden, defaults.hidden);
  if (is_recurrent) match_hidden_to_layers(checks, all);
  for (const int64_t size : all.hidden) check_size(checks, "a hidden size", size);

  if (is_language_model()) all.input.clear();
  if (!is_language_model() && input.empty()) checks.fail("input must give the sizes of one sample");
  for (const int64_t size : all.input) check_size(checks, "an input size", size);
  check_size(checks, "outputs", outputs);
  checks.fraction("dropout", dropout);
  if (lora_rank != 0 && kind != "gpt") checks.fail("only gpt takes LoRA adapters");
  if (lora_rank != 0) check_size(checks, "lora_rank", lora_rank);
  if (untied_head && kind != "gpt") checks.fail("this model has no setting 'untied_head'");
  return all;
}

std::vector<std::string> model_kinds() {
  std::vector<std::string> kinds;
  std::ranges::transform(all_defaults(), std::back_inserter(kinds), &ModelSettings::kind);
  return kinds;
}

}  // namespace graft
