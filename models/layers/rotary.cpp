#include "models/layers/rotary.h"

#include <cmath>
#include <numbers>

namespace graft {
namespace {

// In f32, as transformers has it: at late positions, the last bit of a frequency shows in the angle.
float unscaled_frequency(double base, int64_t pair, int64_t width) {
  const float exponent = static_cast<float>(2 * pair) / static_cast<float>(width);
  return 1 / std::pow(static_cast<float>(base), exponent);
}

double slowdown_of(const Rotary& rotary, double frequency) {
  if (rotary.scaling == Rotary::Scaling::none) return 1;
  if (rotary.scaling == Rotary::Scaling::linear) return rotary.factor;
  const double turns = frequency * static_cast<double>(rotary.original_context) / (2 * std::numbers::pi);
  if (turns >= rotary.fast_turns) return 1;
  if (turns <= rotary.slow_turns) return rotary.factor;
  const double from_slow_to_fast = (turns - rotary.slow_turns) / (rotary.fast_turns - rotary.slow_turns);
  return 1 / std::lerp(1 / rotary.factor, 1.0, from_slow_to_fast);
}

}  // namespace

std::vector<double> Rotary::slowdowns(int64_t width) const {
  std::vector<double> all;
  for (int64_t pair = 0; pair < width / 2; ++pair) {
    all.push_back(slowdown_of(*this, unscaled_frequency(base, pair, width)));
  }
  return all;
}

std::vector<float> Rotary::frequencies(int64_t width) const {
  std::vector<float> all;
  for (const double slowdown : slowdowns(width)) {
    const float unscaled = unscaled_frequency(base, std::ssize(all), width);
    all.push_back(static_cast<float>(unscaled / slowdown));
  }
  return all;
}

}  // namespace graft
