#include "models/train/batch_shapes.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "framework/base/rounding.h"
#include "models/data/text/padded_lengths.h"

namespace graft {
namespace {

// An exact length needs plans for a full batch and for a smaller one or two. It must spare so many tokens.
constexpr int64_t tokens_for_a_length = 5 * tokens_for_a_plan / 2;
// One more batch reads all the weights again, and may need a plan. It must spare so many tokens of padding.
constexpr int64_t tokens_for_a_batch = 64;
// Round sizes lie so close together.
constexpr int64_t steps_in_a_doubling = 4;

int64_t power_of_two_within(int64_t number) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(number, 1))));
}

// The next of 4, 8, ... 32, 40, ... 64, 80, ... 128, 160, ...
int64_t usual_length(int64_t length) {
  constexpr int64_t finest_step = 4;
  return round_up(round_size(std::max<int64_t>(length, 1), steps_in_a_doubling), finest_step);
}

// Of the batch that starts with the first of these texts.
int64_t padded_length(std::span<const int64_t> lengths, int64_t length_before, int64_t limit) {
  const int64_t longest = std::max<int64_t>(lengths.front(), 1);
  if (longest == length_before) return longest;
  const int64_t usual = std::max(longest, std::min(usual_length(longest), limit));
  const int64_t as_long = std::ranges::upper_bound(lengths, longest, std::greater()) - lengths.begin();
  const int64_t spared = as_long * (usual - longest);
  return spared > tokens_for_a_length ? longest : usual;
}

// A full batch has a round number of texts, which threads share evenly. Any other has a power of two, so that
// few shapes occur.
int64_t texts_in_batch(int64_t texts_left, int64_t room) {
  if (texts_left < room) return power_of_two_within(texts_left);
  const int64_t step = std::max<int64_t>(power_of_two_within(room) / steps_in_a_doubling, 1);
  return room / step * step;
}

// Whether the texts from `cut` on are so much shorter that they should get a batch of their own.
bool pays_to_cut(std::span<const int64_t> lengths, int64_t cut, int64_t length) {
  const int64_t moved = std::ssize(lengths) - cut;
  return moved > 0 && moved * (length - usual_length(lengths[cut])) > tokens_for_a_batch;
}

}  // namespace

std::vector<BatchShape> batch_shapes(std::span<const int64_t> lengths, const BatchLimits& limits) {
  std::vector<BatchShape> shapes;
  while (!lengths.empty()) {
    const int64_t length_before = shapes.empty() ? 0 : shapes.back().length;
    const int64_t length = padded_length(lengths, length_before, limits.length);
    const int64_t room = std::clamp<int64_t>(limits.tokens / length, 1, limits.texts);
    int64_t texts = texts_in_batch(std::ssize(lengths), room);
    while (pays_to_cut(lengths.first(texts), power_of_two_within(texts - 1), length))
      texts = power_of_two_within(texts - 1);
    shapes.push_back({.texts = texts, .length = length});
    lengths = lengths.subspan(texts);
  }
  return shapes;
}

}  // namespace graft
