#include "models/data/text/padded_lengths.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <map>

#include "framework/base/rounding.h"

namespace graft {
namespace {

/// How many samples are padded to each length.
using SamplesByLength = std::map<int64_t, int64_t>;

/// The tokens of padding that it adds to do without this length, which is not the last.
int64_t cost_of_dropping(SamplesByLength::const_iterator length) {
  return length->second * (std::next(length)->first - length->first);
}

}  // namespace

std::vector<int64_t> padded_lengths(std::span<const int64_t> sample_lengths, const PaddingOptions& options) {
  SamplesByLength samples;
  for (const int64_t length : sample_lengths)
    ++samples[std::min(options.limit, round_up(length, options.step))];

  while (samples.size() > 1) {
    auto cheapest = samples.begin();
    for (auto length = samples.begin(); std::next(length) != samples.end(); ++length) {
      if (cost_of_dropping(length) < cost_of_dropping(cheapest)) cheapest = length;
    }
    if (samples.size() <= options.most_lengths && cost_of_dropping(cheapest) > tokens_for_a_plan) break;
    std::next(cheapest)->second += cheapest->second;
    samples.erase(cheapest);
  }

  std::vector<int64_t> lengths;
  for (const auto& [length, count] : samples) lengths.push_back(length);
  return lengths;
}

int64_t padded_to_one_of(std::span<const int64_t> lengths, int64_t length) {
  if (lengths.empty()) return 0;
  return *std::ranges::lower_bound(lengths, std::min(length, lengths.back()));
}

int64_t round_size(int64_t size, int64_t sizes_in_a_doubling) {
  const auto power_of_two = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size)));
  return round_up(size, std::max<int64_t>(power_of_two / sizes_in_a_doubling, 1));
}

}  // namespace graft
