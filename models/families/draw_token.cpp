// A step of a small model takes milliseconds, and its vocabulary may have 150,000 tokens. So only one pass,
// which compilers vectorise, looks at all logits. The rest works on the few that can matter.

#include "models/families/draw_token.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "ops/ops.h"

namespace graft {
namespace {

using TokenList = std::vector<int32_t>;

constexpr float lowest_logit = -std::numeric_limits<float>::infinity();

// Sees the logits as the rows of a table, and knows the highest of each column.
class LogitTable {
 public:
  static constexpr size_t columns = 512;

  explicit LogitTable(std::span<const float> logits) : logits_(logits) {
    std::array<float, columns> peaks;
    std::array<float, columns> taints{};  // 0, or NaN after a logit that is not finite.
    peaks.fill(lowest_logit);
    const auto note = [&](size_t column, float logit) {
      peaks[column] = logit > peaks[column] ? logit : peaks[column];
      taints[column] += logit * 0;
    };
    size_t row = 0;
    for (; row + columns <= logits.size(); row += columns) {
      for (size_t column = 0; column < columns; ++column) note(column, logits[row + column]);
    }
    for (size_t column = 0; row + column < logits.size(); ++column) note(column, logits[row + column]);
    peaks_ = peaks;
    is_finite_ = std::ranges::all_of(taints, [](float taint) { return taint == 0; });
  }

  bool is_finite() const { return is_finite_; }
  float highest() const { return std::ranges::max(peaks_); }

  // At least `count` logits reach it, or else all do.
  float floor_of_highest(size_t count) const {
    if (count > columns) return lowest_logit;
    std::array<float, columns> sorted = peaks_;
    std::ranges::nth_element(sorted, sorted.begin() + (count - 1), std::greater());
    return sorted[count - 1];
  }

  // Those whose logit is at least `floor`, in order.
  TokenList tokens_from(double floor) const {
    std::vector<size_t> high_columns;
    for (size_t column = 0; column < columns; ++column) {
      if (peaks_[column] >= floor) high_columns.push_back(column);
    }
    TokenList tokens;
    for (size_t row = 0; row < logits_.size(); row += columns) {
      for (const size_t column : high_columns) {
        const size_t token = row + column;
        if (token < logits_.size() && logits_[token] >= floor) tokens.push_back(static_cast<int32_t>(token));
      }
    }
    return tokens;
  }

 private:
  std::span<const float> logits_;
  std::array<float, columns> peaks_;
  bool is_finite_;
};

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

// How likely tokens are, where the likeliest weighs 1.
struct TokenWeights {
  std::span<const float> logits;
  double highest = 0;
  double temperature = 1;

  double of(std::span<const int32_t> tokens) const {
    double total = 0;
    for (const int32_t token : tokens) total += std::exp((logits[token] - highest) / temperature);
    return total;
  }
  double logit_of(double weight) const { return highest + temperature * std::log(weight); }
};

// Keeps the fewest of the likeliest tokens that together have this weight. It bisects, and need not sort.
void keep_nucleus(TokenList& tokens, const TokenWeights& weights, double missing) {
  std::span<int32_t> undecided = tokens;
  while (undecided.size() > 1) {
    const std::span<int32_t> likelier = undecided.first(undecided.size() / 2);
    std::ranges::nth_element(undecided, undecided.begin() + std::ssize(likelier), {},
                             rank_by(weights.logits));
    const double weight = weights.of(likelier);
    const bool is_enough = weight >= missing;
    if (!is_enough) missing -= weight;
    undecided = is_enough ? likelier : undecided.subspan(likelier.size());
  }
  tokens.resize(undecided.data() - tokens.data() + 1);
}

// It bounds Gumbel's noise without a logarithm: -log(-log(u)) < -log(1 - u), which the exponent of 1 - u
// tells.
double most_noise(float uniform) {
  constexpr int fraction_bits = std::numeric_limits<float>::digits - 1;
  const int32_t halvings = (std::bit_cast<int32_t>(1.0F) >> fraction_bits) -
                           (std::bit_cast<int32_t>(1 - uniform) >> fraction_bits);
  return std::numbers::ln2 * halvings;
}

// Draws from the softmax of the logits without computing it: adding noise from Gumbel's distribution to each
// logit and taking the largest gives the same odds.
class NoisyRace {
 public:
  NoisyRace(std::span<const float> logits, double temperature, uint64_t key)
      : logits_(logits), temperature_(temperature), key_(key) {}

  void enter(int32_t token) {
    const float uniform = random_uniform(key_, token);
    if (logits_[token] + temperature_ * most_noise(uniform) < best_) return;
    const double with_noise = logits_[token] - temperature_ * std::log(-std::log(double{uniform}));
    if (with_noise <= best_) return;
    winner_ = token;
    best_ = with_noise;
  }

  // No lower logit can win any more.
  double floor() const { return best_ - temperature_ * most_noise(uniform_from_bits(~uint64_t{0})); }
  int32_t winner() const { return winner_; }

 private:
  std::span<const float> logits_;
  double temperature_;
  uint64_t key_;
  int32_t winner_ = 0;
  double best_ = lowest_logit;
};

}  // namespace

TokenDrawer::TokenDrawer(const Scope& scope, int64_t vocabulary)
    : logits_(scope.graph().input(scope.name("logits"), {.output = {vocabulary}})),
      highest_(scope.graph().scalar(scope.name("highest"))),
      temperature_(scope.graph().scalar(scope.name("temperature"))),
      total_(sum(exp((logits_ - highest_) / temperature_))),
      add_up_(scope.graph().compile(total_)) {}

double TokenDrawer::total_weight(std::span<const float> logits, float highest, double temperature) {
  const double divisor = std::max<double>(temperature, std::numeric_limits<float>::min());
  add_up_.run({{logits_, logits}, {highest_, highest}, {temperature_, divisor}});
  return add_up_.item(total_);
}

int32_t TokenDrawer::draw(std::span<const float> logits, std::span<const int32_t> sequence,
                          const GenerateOptions& options, size_t number) {
  std::vector<float> changed;
  if (options.repetition_penalty != 1) {
    changed = penalised(logits, sequence, static_cast<float>(options.repetition_penalty));
    logits = changed;
  }
  const LogitTable table(logits);
  if (!table.is_finite())
    throw Error("generate: the model's logits are not finite; its training may have diverged");
  const float highest = table.highest();
  const int32_t likeliest = table.tokens_from(highest).front();
  if (options.temperature == 0) return likeliest;

  NoisyRace race(logits, options.temperature, random_bits(options.seed, number));
  race.enter(likeliest);
  const TokenWeights weights{.logits = logits, .highest = highest, .temperature = options.temperature};
  TokenList tokens;
  if (options.top_k > 0 && options.top_k < std::ssize(logits)) {
    tokens = table.tokens_from(table.floor_of_highest(options.top_k));
    std::ranges::nth_element(tokens, tokens.begin() + options.top_k, {}, rank_by(logits));
    tokens.resize(options.top_k);
    if (options.top_p < 1) keep_nucleus(tokens, weights, options.top_p * weights.of(tokens));
  } else if (options.top_p < 1) {
    // Tokens below this weigh less than the rest, 1 - top_p, even together. Most are.
    const double total = total_weight(logits, highest, options.temperature);
    const double negligible = (1 - options.top_p) * total / static_cast<double>(logits.size());
    tokens = table.tokens_from(weights.logit_of(std::min(negligible, 1.0)));
    keep_nucleus(tokens, weights, options.top_p * total);
  } else {
    tokens = table.tokens_from(race.floor());
  }
  for (const int32_t token : tokens) race.enter(token);
  return race.winner();
}

}  // namespace graft
