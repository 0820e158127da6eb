#include "models/train/batch_shapes.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "framework/base/rounding.h"

namespace graft {
namespace {

// Enough rows for matmuls to run near their peak. More would only leave the cache.
constexpr int64_t most_tokens_in_a_batch = 1024;
// Compiling a forward pass takes about as long as running it on so many tokens.
constexpr int64_t tokens_for_a_plan = 250;
// One more batch reads all the weights again, and may need a plan. It must spare so many tokens of padding.
constexpr int64_t tokens_for_a_batch = 64;

int64_t power_of_two_within(int64_t number) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(number, 1))));
}

// The next of 4, 8, ... 32, 40, ... 64, 80, ... 128, 160, ...
int64_t usual_length(int64_t length) {
  constexpr int64_t finest_step = 4;
  constexpr int64_t steps_in_a_doubling = 4;
  const int64_t step = std::max(finest_step, power_of_two_within(length) / steps_in_a_doubling);
  return round_up(std::max<int64_t>(length, 1), step);
}

// Of the batch that starts with the first of these texts.
int64_t padded_length(std::span<const int64_t> lengths, int64_t length_before, int64_t limit) {
  const int64_t longest = std::max<int64_t>(lengths.front(), 1);
  if (longest == length_before) return longest;
  const int64_t usual = std::max(longest, std::min(usual_length(longest), limit));
  const int64_t as_long = std::ranges::upper_bound(lengths, longest, std::greater()) - lengths.begin();
  const int64_t spared = as_long * (usual - longest);
  return spared > tokens_for_a_plan ? longest : usual;
}

// Whether the second half of these texts is so much shorter that it should get a batch of its own.
bool pays_to_halve(std::span<const int64_t> lengths, int64_t length) {
  const int64_t half = std::ssize(lengths) / 2;
  const int64_t spared = half * (length - usual_length(lengths[half]));
  return spared > tokens_for_a_batch;
}

}  // namespace

std::vector<BatchShape> batch_shapes(std::span<const int64_t> lengths, const BatchLimits& limits) {
  std::vector<BatchShape> shapes;
  while (!lengths.empty()) {
    const int64_t length_before = shapes.empty() ? 0 : shapes.back().length;
    const int64_t length = padded_length(lengths, length_before, limits.length);
    const int64_t room = std::min(limits.texts, most_tokens_in_a_batch / length);
    int64_t texts = power_of_two_within(std::min(room, std::ssize(lengths)));
    while (pays_to_halve(lengths.first(texts), length)) texts /= 2;
    shapes.push_back({.texts = texts, .length = length});
    lengths = lengths.subspan(texts);
  }
  return shapes;
}

}  // namespace graft
