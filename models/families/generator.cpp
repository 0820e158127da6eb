#include "models/families/generator.h"

#include <algorithm>
#include <numeric>

#include "framework/base/random.h"
#include "optim/option_checks.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

const LanguageModel& as_language_model(const Model& model) {
  if (const auto* language_model = dynamic_cast<const LanguageModel*>(&model)) return *language_model;
  throw Error(text("generate: ", model.settings().kind, " is no language model; lstm, gru and gpt are"));
}

// The likeliest of the candidates once each has noise from Gumbel's distribution, which draws from their
// softmax.
int32_t draw(std::span<const float> logits, const GenerateOptions& options, uint64_t key) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw Error("generate: the model's logits are not finite; its training may have diverged");
  }
  std::vector<int32_t> candidates(logits.size());
  std::iota(candidates.begin(), candidates.end(), 0);
  if (options.top_k > 0 && options.top_k < std::ssize(candidates)) {
    std::ranges::nth_element(candidates, candidates.begin() + options.top_k, {},
                             [&](int32_t token) { return std::pair(-logits[token], token); });
    candidates.resize(options.top_k);
  }
  return std::ranges::max(candidates, {}, [&](int32_t token) {
    return logits[token] -
           options.temperature * std::log(-std::log(static_cast<double>(random_uniform(key, token))));
  });
}

}  // namespace

Generator::Generator(const Model& model)
    : Generator(as_language_model(model), unused_scope(model.graph(), "generator", "position")) {}

Generator::Generator(const LanguageModel& model, const Scope& scope)
    : vocabulary_(model.settings().outputs),
      window_(model.window()),
      memory_(scope, window_.value_or(0)),
      piece_(scope.graph().labels(scope.name("tokens"), {.batch = {1, Graph::size(scope.name("length"))}})),
      logits_(model.next_logits(piece_, memory_)),
      routine_(scope.graph().compile(memory_.writes(), logits_)) {}

void Generator::reset() {
  memory_.clear();
  seen_.clear();
}

std::span<const float> Generator::feed(std::span<const int32_t> tokens) {
  if (tokens.empty())
    throw Error("generate: the prompt is empty; the model needs at least one token to go on from");
  // Checked here, so that a refused piece leaves the sequence as it was.
  for (const int32_t token : tokens) {
    if (token < 0 || token >= vocabulary_) {
      throw Error(text("generate: the token ", token, " is outside the vocabulary of ", vocabulary_));
    }
  }
  if (window_) {
    seen_.insert(seen_.end(), tokens.begin(), tokens.end());
    if (std::ssize(seen_) > *window_) {
      seen_.erase(seen_.begin(), seen_.end() - *window_);
      tokens = seen_;
    }
    memory_.position().fill(static_cast<double>(seen_.size() - tokens.size()));
  }
  routine_.run({{piece_, tokens}});
  return routine_.floats(logits_);
}

std::vector<int32_t> Generator::generate(std::span<const int32_t> prompt, const GenerateOptions& options) {
  OptionChecks("generate")
      .at_least("tokens", options.tokens, 0)
      .at_least("temperature", options.temperature, 0)
      .at_least("top_k", options.top_k, 0);
  reset();
  std::vector<int32_t> drawn;
  while (std::ssize(drawn) < options.tokens) {
    const std::span<const float> logits =
        feed(drawn.empty() ? prompt : std::span<const int32_t>(drawn).last(1));
    drawn.push_back(draw(logits, options, random_bits(options.seed, drawn.size())));
    if (options.on_token && !options.on_token(drawn.back())) break;
  }
  return drawn;
}

}  // namespace graft
