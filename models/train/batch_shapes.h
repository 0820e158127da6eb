#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace graft {

/// So many texts, each padded to this length.
struct BatchShape {
  int64_t texts = 0;
  int64_t length = 0;

  bool operator==(const BatchShape&) const = default;
};

struct BatchLimits {
  int64_t texts = 0;
  int64_t length = 0;  ///< What the model can read. No text is longer.
  /// Enough rows for matmuls to run near their peak. More would only leave the cache.
  int64_t tokens = 2048;
};

/// Cuts texts of these lengths, the longest first, into batches for a forward pass. Padding wastes work, but
/// each new shape must be compiled. So shapes come from a small set, and fit exactly only where that pays:
///
///     60, 50, 9, 9, 7     =>     2 of 64, 2 of 12, 1 of 8
///     9 a hundred times   =>     64 of 9, 32 of 9, 4 of 9
std::vector<BatchShape> batch_shapes(std::span<const int64_t> lengths, const BatchLimits& limits);

}  // namespace graft
