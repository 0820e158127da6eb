#include "models/families/encoders/embedding_steps.h"

#include <algorithm>
#include <string_view>

#include "framework/base/parse_number.h"
#include "framework/base/text.h"
#include "models/families/encoders/pooling.h"
#include "models/families/listing.h"
#include "models/layers/named_activation.h"
#include "optim/option_checks.h"

namespace graft::families {
namespace {

constexpr const char* no_dense_steps = "none";
constexpr const char* without_bias = "no_bias";

std::vector<std::string> parts_between(char separator, const std::string& written) {
  std::vector<std::string> parts(1);
  for (const char letter : written) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

DenseStep dense_step_from(const std::string& written, const OptionChecks& checks) {
  const std::vector<std::string> parts = parts_between(':', written);
  const bool lacks_bias = parts.size() == 3 && parts[2] == without_bias;
  const int64_t outputs = parse_number<int64_t>(parts[0]).value_or(0);
  const bool is_well_formed =
      (parts.size() == 2 || lacks_bias) && outputs >= 1 && outputs <= ModelSettings::max_size;
  if (!is_well_formed || std::ranges::count(activation_names(), parts[1]) == 0) {
    checks.fail(text("a step of dense must be like 512:tanh or 128:identity:no_bias, not '", written, '\''));
  }
  return {.outputs = outputs, .activation = parts[1], .bias = !lacks_bias};
}

std::string dense_step_text(const DenseStep& step) {
  return text(step.outputs, ':', step.activation, step.bias ? "" : text(':', without_bias));
}

}  // namespace

EmbeddingSteps EmbeddingSteps::of(const ModelSettings& settings) {
  const OptionChecks checks(settings.kind);
  EmbeddingSteps steps{.pooling = parts_between('+', settings.own.at("pooling").written()),
                       .normalize = settings.own.at("normalize").is_on(),
                       .truncate_to = settings.own.at("truncate_to").integer()};
  checks.at_least("truncate_to", steps.truncate_to, 0);
  for (const std::string& mode : steps.pooling) {
    if (std::ranges::count(pooling_modes(), mode) > 0) continue;
    checks.fail(text("pooling must be ", in_words(pooling_modes(), "or"), ", not '", mode, '\''));
  }
  const std::string& dense = settings.own.at("dense").written();
  if (dense == no_dense_steps) return steps;
  for (const std::string& step : parts_between('+', dense))
    steps.dense.push_back(dense_step_from(step, checks));
  return steps;
}

OwnSettings EmbeddingSteps::as_settings() const {
  return {{"pooling", join(pooling, "+")},
          {"dense", dense.empty() ? no_dense_steps : join(dense, "+", dense_step_text)},
          {"normalize", normalize},
          {"truncate_to", truncate_to}};
}

int64_t EmbeddingSteps::width_before(size_t step, int64_t state_width) const {
  return step == 0 ? std::ssize(pooling) * state_width : dense[step - 1].outputs;
}

}  // namespace graft::families
