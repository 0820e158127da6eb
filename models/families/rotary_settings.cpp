#include "models/families/rotary_settings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include "framework/io/file_error.h"

namespace graft {
namespace {

// In the order of `Rotary::Scaling`, as config.json has them.
constexpr std::array<std::string_view, 3> scaling_names{"default", "linear", "llama3"};

std::string name_of(Rotary::Scaling scaling) {
  return std::string(scaling_names.at(static_cast<size_t>(scaling)));
}

std::optional<Rotary::Scaling> scaling_named(std::string_view name) {
  const auto found = std::ranges::find(scaling_names, name);
  if (found == scaling_names.end()) return std::nullopt;
  return static_cast<Rotary::Scaling>(found - scaling_names.begin());
}

std::string unknown_scaling(std::string_view key, std::string_view name) {
  return text(key, " is ", in_quotes(name), ", and Graft has only ", join(scaling_names, ", "));
}

// transformers has no default for these keys.
double needed_number(ModelConfig& config, const std::string& key) {
  const double value = config.number(key, NAN);
  if (std::isnan(value)) config.fail(key + " is missing");
  return value;
}

}  // namespace

OwnSettings rotary_settings(const Rotary& rotary) {
  return {{"rope_base", rotary.base},
          {"rope_scaling", name_of(rotary.scaling)},
          {"rope_factor", rotary.factor},
          {"rope_original_context", rotary.original_context},
          {"rope_slow_turns", rotary.slow_turns},
          {"rope_fast_turns", rotary.fast_turns}};
}

Rotary rotary_of(const ModelSettings& settings) {
  const OwnSettings& own = settings.own;
  return {.base = own.at("rope_base").number(),
          .scaling = scaling_named(own.at("rope_scaling").written()).value(),
          .factor = own.at("rope_factor").number(),
          .original_context = own.at("rope_original_context").integer(),
          .slow_turns = own.at("rope_slow_turns").number(),
          .fast_turns = own.at("rope_fast_turns").number()};
}

void check_rotary(const ModelSettings& settings, const OptionChecks& checks) {
  const std::string& scaling = settings.own.at("rope_scaling").written();
  if (!scaling_named(scaling)) checks.fail(unknown_scaling("rope_scaling", scaling));

  const Rotary rotary = rotary_of(settings);
  checks.at_least("rope_base", rotary.base, 1).at_least("rope_factor", rotary.factor, 1);
  if (rotary.scaling == Rotary::Scaling::none && rotary.factor != 1) {
    checks.fail("rope_factor needs a rope_scaling: linear or llama3");
  }
  if (rotary.scaling != Rotary::Scaling::llama3) return;
  checks.at_least("rope_original_context", rotary.original_context, 1)
      .at_least("rope_slow_turns", rotary.slow_turns, 0)
      .at_least("rope_fast_turns", rotary.fast_turns, rotary.slow_turns);
}

Rotary rotary_from_config(ModelConfig& config, int64_t context) {
  // As in transformers, the older object wins whole, and a key in an object wins over one beside it.
  const bool has_older_object = config.unfold("rope_scaling");
  if (has_older_object) {
    config.drop("rope_parameters");
  } else {
    config.unfold("rope_parameters");
  }
  const std::string nested = has_older_object ? "rope_scaling." : "rope_parameters.";

  Rotary rotary;
  rotary.base = config.number(nested + "rope_theta", config.number("rope_theta", rotary.base));
  config.require("partial_rotary_factor", 1.0);
  config.require(nested + "partial_rotary_factor", 1.0);

  const std::string type = config.word(nested + "rope_type", config.word(nested + "type", "default"));
  const std::optional<Rotary::Scaling> scaling = scaling_named(type);
  if (!scaling) config.fail(unknown_scaling(nested + "rope_type", type));
  rotary.scaling = *scaling;

  if (rotary.scaling != Rotary::Scaling::none) rotary.factor = needed_number(config, nested + "factor");
  if (rotary.scaling == Rotary::Scaling::llama3) {
    rotary.original_context = config.size(nested + "original_max_position_embeddings", context);
    rotary.slow_turns = needed_number(config, nested + "low_freq_factor");
    rotary.fast_turns = needed_number(config, nested + "high_freq_factor");
  }
  // The other types do not read these.
  config.drop(nested + "factor");
  config.drop(nested + "original_max_position_embeddings");
  return rotary;
}

JsonMembers rotary_to_config(const Rotary& rotary) {
  JsonMembers config = json_members({{"rope_theta", rotary.base}});
  if (rotary.scaling == Rotary::Scaling::none) return config;

  JsonObject scaling{{"rope_type", name_of(rotary.scaling)}, {"factor", rotary.factor}};
  if (rotary.scaling == Rotary::Scaling::llama3) {
    scaling.emplace_back("original_max_position_embeddings", rotary.original_context);
    scaling.emplace_back("low_freq_factor", rotary.slow_turns);
    scaling.emplace_back("high_freq_factor", rotary.fast_turns);
  }
  config["rope_scaling"] = json_text(scaling);
  return config;
}

}  // namespace graft
