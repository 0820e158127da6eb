#pragma once

#include <cstdint>
#include <vector>

namespace graft {

/// The frequencies of a rotary position embedding, and how they are slowed to reach more positions.
struct Rotary {
  enum class Scaling : uint8_t {
    none,
    linear,  ///< Every pair turns `factor` times slower.
    llama3,  ///< Slow pairs turn `factor` times slower, fast ones as before, and those between are blended.
  };

  double base = 10000;
  Scaling scaling = Scaling::none;
  double factor = 1;

  // For llama3. A pair is slow if it makes fewer than `slow_turns` in `original_context` positions, and fast
  // if it makes more than `fast_turns`.
  int64_t original_context = 0;
  double slow_turns = 1;
  double fast_turns = 4;

  /// How many times slower than without scaling each pair of a head of this width turns.
  std::vector<double> slowdowns(int64_t width) const;
  /// For `RopeOptions::frequencies`.
  std::vector<float> frequencies(int64_t width) const;
};

}  // namespace graft
