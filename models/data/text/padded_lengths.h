#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace graft {

/// To make a plan takes about as long as to run it on so many tokens.
constexpr int64_t tokens_for_a_plan = 100;

struct PaddingOptions {
  int64_t limit = 0;  ///< No length is above it, and no sample may be.
  int64_t step = 8;   ///< All other lengths are its multiples.
  /// This leaves room among a routine's plans for the last batch of an epoch, and for the sizes of packed
  /// batches.
  size_t most_lengths = 40;
};

/// The few lengths, in rising order, to pad the batches of samples of these lengths to. A step is compiled
/// anew for each, so a length is kept only if the padding that it spares would cost more.
std::vector<int64_t> padded_lengths(std::span<const int64_t> sample_lengths, const PaddingOptions& options);

/// The first of those lengths that is at least this one, or else the last. 0 if there are none.
int64_t padded_to_one_of(std::span<const int64_t> lengths, int64_t length);

/// The size rounded up to one of so many between two powers of 2. With 4: 1, 2, ... 8, 10, ... 16, 20, ...
int64_t round_size(int64_t size, int64_t sizes_in_a_doubling);

}  // namespace graft
