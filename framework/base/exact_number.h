#pragma once

#include <limits>

namespace graft {

/// Holds any double and any 64-bit integer, so a number of either kind passes through it unrounded.
using ExactNumber = long double;
static_assert(std::numeric_limits<ExactNumber>::digits > std::numeric_limits<long long>::digits);

}  // namespace graft
