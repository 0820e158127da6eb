// A step of a small model takes milliseconds, and its vocabulary may have 150,000 tokens. So nothing here
// sorts all of them, or takes a logarithm for each.

#include "models/families/draw_token.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <ranges>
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
  TokenList tokens_from(float floor) const {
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

// The `top_k` likeliest tokens, and of those the fewest that have the share `top_p` of their probability.
TokenList likeliest_tokens(const LogitTable& table, std::span<const float> logits,
                           const GenerateOptions& options) {
  TokenList tokens = table.tokens_from(table.floor_of_highest(options.top_k));
  std::ranges::partial_sort(tokens, tokens.begin() + options.top_k, {}, rank_by(logits));
  tokens.resize(options.top_k);
  if (options.top_p == 1) return tokens;

  const double highest = logits[tokens.front()];
  std::vector<double> running_totals;
  double total = 0;
  for (const int32_t token : tokens) {
    total += std::exp((logits[token] - highest) / options.temperature);
    running_totals.push_back(total);
  }
  const auto last_kept = std::ranges::lower_bound(running_totals, options.top_p * total);
  tokens.resize(last_kept - running_totals.begin() + 1);
  return tokens;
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
template <class Tokens>
int32_t draw_among(const Tokens& tokens, std::span<const float> logits, double temperature, uint64_t key) {
  int32_t winner = tokens.front();
  double highest = lowest_logit;
  for (const int32_t token : tokens) {
    const float uniform = random_uniform(key, token);
    if (logits[token] + temperature * most_noise(uniform) < highest) continue;
    const double with_noise = logits[token] - temperature * std::log(-std::log(double{uniform}));
    if (with_noise > highest) {
      winner = token;
      highest = with_noise;
    }
  }
  return winner;
}

Tensor share_before_token(const Tensor& logits, const Tensor& token, const Tensor& temperature) {
  const Tensor weights = exp((logits - max(logits)) / temperature);
  const Tensor own = slice_at(logits, 0, token, 1);
  const Tensor is_lower_token = arange(logits.graph(), logits.shape()) < token;
  const Tensor comes_before = where(is_lower_token, logits >= own, logits > own);
  return sum(weights * comes_before) / sum(weights);
}

}  // namespace

TokenDrawer::TokenDrawer(const Scope& scope, int64_t vocabulary)
    : logits_(scope.graph().input(scope.name("logits"), {.output = {vocabulary}})),
      token_(scope.graph().symbol(scope.name("token"))),
      temperature_(scope.graph().scalar(scope.name("temperature"))),
      share_(share_before_token(logits_, token_, temperature_)),
      add_up_(scope.graph().compile(share_)) {}

double TokenDrawer::share_before(int32_t token, std::span<const float> logits, double temperature) {
  const double divisor = std::max<double>(temperature, std::numeric_limits<float>::min());
  add_up_.run({{logits_, logits}, {token_, static_cast<double>(token)}, {temperature_, divisor}});
  return add_up_.item(share_);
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
  const int32_t likeliest = table.tokens_from(table.highest()).front();
  const double temperature = options.temperature;
  if (temperature == 0) return likeliest;

  const uint64_t key = random_bits(options.seed, number);
  const auto vocabulary = static_cast<int32_t>(logits.size());
  if (options.top_k > 0 && options.top_k < vocabulary)
    return draw_among(likeliest_tokens(table, logits, options), logits, temperature, key);

  // To find all tokens within `top_p` would take a sort. But the winner mostly is one of them, and if it is
  // not, they all come before it.
  int32_t winner = draw_among(std::views::iota(0, vocabulary), logits, temperature, key);
  const auto rank = rank_by(logits);
  while (options.top_p < 1 && winner != likeliest &&
         share_before(winner, logits, temperature) >= options.top_p) {
    TokenList likelier = table.tokens_from(logits[winner]);
    std::erase_if(likelier, [&](int32_t token) { return rank(token) >= rank(winner); });
    winner = draw_among(likelier, logits, temperature, key);
  }
  return winner;
}

}  // namespace graft
