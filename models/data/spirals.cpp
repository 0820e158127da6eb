#include "models/data/spirals.h"

#include <cmath>
#include <numbers>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "models/data/array_dataset.h"

namespace graft {

SharedDataset spirals(const SpiralOptions& options) {
  if (options.points < 1 || options.arms < 1) throw Error("spirals need at least one point and one arm");
  std::vector<float> places;
  std::vector<int32_t> arms;
  for (int64_t point = 0; point < options.points; ++point) {
    const uint64_t key = random_bits(stream_key(options.seed, "spirals"), point);
    const auto stray = [&](uint64_t draw) { return options.noise * (2 * random_uniform(key, draw) - 1); };
    const auto arm = static_cast<int32_t>(point % options.arms);
    const double along = random_uniform(key, 0);
    const double radius = 0.1 + 0.9 * along;  // At the very centre the arms could not be told apart.
    const double arm_start = static_cast<double>(arm) / options.arms;
    const double turns = options.turns * along + arm_start;
    const double angle = 2 * std::numbers::pi * turns;
    places.push_back(static_cast<float>(radius * std::cos(angle) + stray(1)));
    places.push_back(static_cast<float>(radius * std::sin(angle) + stray(2)));
    arms.push_back(arm);
  }
  return array_dataset({{"x", Array(std::move(places), {options.points, 2})},
                        {"y", Array(std::move(arms), {options.points})}});
}

}  // namespace graft
