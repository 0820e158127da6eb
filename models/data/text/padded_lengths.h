#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft {

struct PaddingOptions {
  int64_t limit = 0;  ///< No length is above it, and no sample may be.
  int64_t step = 8;   ///< All other lengths are its multiples.
  /// A routine keeps 16 plans, and an epoch's last batch may need one of its own.
  size_t most_lengths = 15;
};

/// The few lengths, in rising order, to pad the batches of samples of these lengths to. A step is compiled
/// anew for each, so a length is kept only if the padding that it spares would cost more.
std::vector<int64_t> padded_lengths(std::span<const int64_t> sample_lengths, const PaddingOptions& options);

}  // namespace graft
