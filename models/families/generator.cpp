#include "models/families/generator.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "framework/base/random.h"
#include "models/families/listing.h"
#include "optim/option_checks.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

const LanguageModel& as_language_model(const Model& model) {
  if (const auto* language_model = dynamic_cast<const LanguageModel*>(&model)) return *language_model;
  throw Error(text("generate: ", model.settings().kind, " is no language model; ",
                   in_words(families_reading(SampleKind::tokens)), " are"));
}

// The `top_k` likeliest tokens, or all for 0. Of tokens that are equally likely, the lower ones are taken.
std::vector<int32_t> likeliest_tokens(std::span<const float> logits, int64_t top_k) {
  std::vector<int32_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (top_k == 0 || top_k >= std::ssize(tokens)) return tokens;
  const auto rank_of = [&](int32_t token) { return std::pair(-logits[token], token); };
  std::ranges::nth_element(tokens, tokens.begin() + top_k, {}, rank_of);
  tokens.resize(top_k);
  return tokens;
}

// Draws from the softmax of the logits without computing it: adding noise from Gumbel's distribution to each
// logit and taking the largest gives the same odds.
int32_t draw(std::span<const float> logits, const GenerateOptions& options, uint64_t key) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw Error("generate: the model's logits are not finite; its training may have diverged");
  }
  const auto with_noise = [&](int32_t token) {
    const double uniform = random_uniform(key, token);
    const double gumbel = -std::log(-std::log(uniform));
    return logits[token] + options.temperature * gumbel;
  };
  return std::ranges::max(likeliest_tokens(logits, options.top_k), {}, with_noise);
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
      // The window slides, so all its positions change and it is read anew.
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
  std::span<const int32_t> unread = prompt;
  while (std::ssize(drawn) < options.tokens) {
    const uint64_t key = random_bits(options.seed, drawn.size());
    drawn.push_back(draw(feed(unread), options, key));
    unread = std::span(drawn).last(1);
    if (options.on_token && !options.on_token(drawn.back())) break;
  }
  return drawn;
}

}  // namespace graft
