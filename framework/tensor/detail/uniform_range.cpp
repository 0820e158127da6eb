#include "framework/tensor/detail/uniform_range.h"

#include <cmath>
#include <limits>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft::detail {

UniformRange::UniformRange(const std::string& caller, double low, double high)
    : lowest(static_cast<float>(low)), highest(static_cast<float>(high)) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  const auto refuse = [&](const std::string& fault) {
    throw Error(text(caller, ": the range from ", exact_text(low), " up to ", exact_text(high), ' ', fault));
  };
  if (!std::isfinite(highest - lowest)) refuse("does not fit in f32");
  if (low == high) return;
  highest = std::nextafter(highest, -infinity);
  if (lowest > highest) refuse("holds no f32 number");
  if (lowest < low && lowest < highest) lowest = std::nextafter(lowest, infinity);
}

}  // namespace graft::detail
