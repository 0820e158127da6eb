#include "models/families/draw_token.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/random.h"

namespace graft {
namespace {

std::vector<float> penalised(std::span<const float> logits, std::span<const int32_t> sequence,
                             float penalty) {
  std::vector<float> result(logits.begin(), logits.end());
  for (const int32_t token : sequence) {
    result[token] = logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty;
  }
  return result;
}

// Sorts the likeliest tokens first, and of those that are equally likely, the lower ones.
auto rank_by(std::span<const float> logits) {
  return [logits](int32_t token) { return std::pair(-logits[token], token); };
}

// The `top_k` likeliest tokens, or all for 0.
std::vector<int32_t> likeliest_tokens(std::span<const float> logits, int64_t top_k) {
  std::vector<int32_t> tokens(logits.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  if (top_k == 0 || top_k >= std::ssize(tokens)) return tokens;
  std::ranges::nth_element(tokens, tokens.begin() + top_k, {}, rank_by(logits));
  tokens.resize(top_k);
  return tokens;
}

// Keeps the fewest tokens that have the share `top_p` of the probability of them all.
void keep_nucleus(std::vector<int32_t>& tokens, std::span<const float> logits,
                  const GenerateOptions& options) {
  const double highest = std::ranges::max(logits);
  const auto weight = [&](int32_t token) {
    return std::exp((logits[token] - highest) / options.temperature);
  };
  double total = 0;
  for (const int32_t token : tokens) total += weight(token);

  // Tokens below this weigh less than the rest, 1 - top_p, even together. Most are, and need no sorting.
  const double negligible = (1 - options.top_p) * total / static_cast<double>(tokens.size());
  std::erase_if(tokens, [&](int32_t token) { return weight(token) < negligible; });
  std::ranges::sort(tokens, {}, rank_by(logits));

  size_t kept = 0;
  double sum = 0;
  do {
    sum += weight(tokens[kept++]);
  } while (kept < tokens.size() && sum < options.top_p * total);
  tokens.resize(kept);
}

// Draws from the softmax of the logits without computing it: adding noise from Gumbel's distribution to each
// logit and taking the largest gives the same odds.
int32_t draw_among(std::span<const int32_t> tokens, std::span<const float> logits, double temperature,
                   uint64_t key) {
  int32_t winner = tokens.front();
  double highest = -std::numeric_limits<double>::infinity();
  for (const int32_t token : tokens) {
    const double uniform = random_uniform(key, token);
    const double gumbel = -std::log(-std::log(uniform));
    const double with_noise = logits[token] + temperature * gumbel;
    if (with_noise > highest) {
      winner = token;
      highest = with_noise;
    }
  }
  return winner;
}

}  // namespace

int32_t draw_token(std::span<const float> logits, std::span<const int32_t> sequence,
                   const GenerateOptions& options, uint64_t key) {
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    throw Error("generate: the model's logits are not finite; its training may have diverged");
  }
  std::vector<float> changed;
  if (options.repetition_penalty != 1) {
    changed = penalised(logits, sequence, static_cast<float>(options.repetition_penalty));
    logits = changed;
  }
  if (options.temperature == 0)
    return static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin());

  std::vector<int32_t> tokens = likeliest_tokens(logits, options.top_k);
  if (options.top_p < 1) keep_nucleus(tokens, logits, options);
  return draw_among(tokens, logits, options.temperature, key);
}

}  // namespace graft
