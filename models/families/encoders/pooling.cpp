#include "models/families/encoders/pooling.h"

#include <limits>

#include "ops/ops.h"

namespace graft::families {
namespace {

constexpr int token_axis = 1;

// From [n, length] to [n, length, 1], which broadcasts over the states' width.
Tensor beside_states(const Tensor& per_token) { return unsqueeze(per_token, 2); }

Tensor weighted_sum(const Tensor& states, const Tensor& weights) {
  return sum(states * weights, {.axes = {token_axis}});
}

// At least 1, so that a row of only padding gives zeros.
Tensor total_weight(const Tensor& weights) { return maximum(sum(weights, {.axes = {token_axis}}), 1.0); }

// 1 for the first token, 2 for the second, and so on.
Tensor token_numbers(const Tensor& states) {
  const Tensor positions = arange(states.graph(), {.batch = {states.size(token_axis)}, .output = {1}});
  return positions + 1.0;
}

}  // namespace

std::vector<std::string> pooling_modes() {
  return {"cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"};
}

Tensor pooled(const Tensor& states, const Tensor& is_token, const std::string& mode) {
  if (mode == "cls") return pick(states, token_axis, 0);
  const Tensor counts = beside_states(is_token);
  if (mode == "max") {
    const Tensor candidates = where(counts, states, -std::numeric_limits<double>::infinity());
    return max(candidates, {.axes = {token_axis}});
  }
  if (mode == "mean") return weighted_sum(states, counts) / total_weight(counts);
  if (mode == "mean_sqrt_len_tokens") return weighted_sum(states, counts) / sqrt(total_weight(counts));

  const Tensor numbers = counts * token_numbers(states);
  if (mode == "weightedmean") return weighted_sum(states, numbers) / total_weight(numbers);
  const Tensor last_number = max(numbers, {.axes = {token_axis}, .keep_axes = true});
  return weighted_sum(states, equal(numbers, last_number));
}

Tensor at_unit_length(const Tensor& x) {
  // The square of the least divisor in PyTorch's normalize.
  constexpr double least_square = 1e-24;
  const Tensor squared_length = sum(square(x), {.axes = {1}, .keep_axes = true});
  return x * rsqrt(maximum(squared_length, least_square));
}

}  // namespace graft::families
