#include "models/data/sample_order.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/text.h"

namespace graft {
namespace {

// A Feistel network: a permutation of the numbers of 2 * half_bits bits.
uint64_t scramble(uint64_t key, int half_bits, uint64_t number) {
  constexpr uint64_t rounds = 6;
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  uint64_t high = number >> half_bits;
  uint64_t low = number & mask;
  for (uint64_t round = 0; round < rounds; ++round) {
    const uint64_t noise = random_bits(key, low * rounds + round) & mask;
    high = std::exchange(low, high ^ noise);
  }
  return high << half_bits | low;
}

}  // namespace

int64_t permuted(uint64_t key, int64_t size, int64_t position) {
  if (position < 0 || position >= size)
    throw Error(text("an order of ", size, " samples has no position ", position));
  constexpr int fewest_half_bits = 3;  // Shorter halves mix too poorly.
  const int bits = std::bit_width(static_cast<uint64_t>(size - 1));
  const int half_bits = std::max(fewest_half_bits, (bits + 1) / 2);
  // Following the cycle until it is back in range leaves a permutation of the range.
  uint64_t number = position;
  do {
    number = scramble(key, half_bits, number);
  } while (number >= static_cast<uint64_t>(size));
  return static_cast<int64_t>(number);
}

void SampleOrder::fill(int64_t epoch, int64_t position, std::span<int64_t> samples) const {
  if (position < 0 || position > size - std::ssize(samples)) {
    throw Error(
        text("an epoch of ", size, " samples does not have ", samples.size(), " from position ", position));
  }
  const uint64_t epoch_key = random_bits(stream_key(seed, "shuffle"), epoch);
  for (int64_t& sample : samples) {
    sample = shuffle ? permuted(epoch_key, size, position) : position;
    ++position;
  }
}

uint64_t SampleOrder::key(int64_t epoch) const { return random_bits(stream_key(seed, "augment"), epoch); }

}  // namespace graft
