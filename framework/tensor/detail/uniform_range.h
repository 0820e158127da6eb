#pragma once

#include <string>

namespace graft::detail {

/// The f32 numbers from `low` up to, but without, `high`. A draw is held between them, since rounding can
/// carry it to either side. If `low` is `high`, there is just that number.
struct UniformRange {
  /// Throws, in the caller's name, if there is no such number.
  UniformRange(const std::string& caller, double low, double high);

  float lowest;
  float highest;
};

}  // namespace graft::detail
