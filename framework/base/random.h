#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

/// The constants of SplitMix64, which vector code needs too.
namespace split_mix {

struct Round {
  unsigned shift;
  uint64_t factor;
};
inline constexpr Round first_round{.shift = 30, .factor = 0xbf58476d1ce4e5b9ULL};
inline constexpr Round second_round{.shift = 27, .factor = 0x94d049bb133111ebULL};
/// From one number's state to the next: 2^64 over the golden ratio.
inline constexpr uint64_t step = 0x9e3779b97f4a7c15ULL;
/// A uniform number takes the highest bits, as many as the fraction of an f32 has.
inline constexpr unsigned spare_bits = 64 - 23;

}  // namespace split_mix

/// SplitMix64's finaliser: every input bit reaches every output bit.
constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ (bits >> split_mix::first_round.shift)) * split_mix::first_round.factor;
  bits = (bits ^ (bits >> split_mix::second_round.shift)) * split_mix::second_round.factor;
  return bits ^ (bits >> 31U);
}

/// What `random_bits` mixes. It grows by a constant step with the counter.
constexpr uint64_t random_state(uint64_t key, uint64_t counter) {
  return mix_bits(key) + (counter + 1) * split_mix::step;
}

/// The counter-th number of the stream that the key names. The same on every machine and compiler.
constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  return mix_bits(random_state(key, counter));
}

/// The middle of one of 2^23 equal parts of (0, 1), each of which an f32 holds exactly.
constexpr float uniform_from_bits(uint64_t bits) {
  const auto part = static_cast<int32_t>(bits >> split_mix::spare_bits);
  return (static_cast<float>(part) + 0.5F) * 0x1p-23F;
}

/// Uniform strictly between 0 and 1, so that its logarithm is finite.
constexpr float random_uniform(uint64_t key, uint64_t counter) {
  return uniform_from_bits(random_bits(key, counter));
}

/// The key of the stream with this name.
constexpr uint64_t stream_key(uint64_t seed, std::string_view name) {
  uint64_t key = random_bits(seed, 0);
  for (const char letter : name) key = random_bits(key, static_cast<unsigned char>(letter));
  return key;
}

}  // namespace graft
