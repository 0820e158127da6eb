#pragma once

#include <cstdint>
#include <string_view>

namespace graft {

/// SplitMix64's finaliser: every input bit reaches every output bit.
constexpr uint64_t mix_bits(uint64_t bits) {
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31U);
}

/// The counter-th number of the stream that the key names. The same on every machine and compiler.
constexpr uint64_t random_bits(uint64_t key, uint64_t counter) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15ULL;  // SplitMix64's step.
  return mix_bits(mix_bits(key) + (counter + 1) * golden_ratio);
}

/// Uniform strictly between 0 and 1, so that its logarithm is finite.
constexpr float random_uniform(uint64_t key, uint64_t counter) {
  // The middle of one of 2^23 equal parts, each of which an f32 holds exactly.
  constexpr unsigned spare_bits = 64 - 23;
  const auto part = static_cast<int32_t>(random_bits(key, counter) >> spare_bits);
  return (static_cast<float>(part) + 0.5F) * 0x1p-23F;
}

/// The key of the stream with this name.
constexpr uint64_t stream_key(uint64_t seed, std::string_view name) {
  uint64_t key = random_bits(seed, 0);
  for (const char letter : name) key = random_bits(key, static_cast<unsigned char>(letter));
  return key;
}

}  // namespace graft
