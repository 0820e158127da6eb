#include "framework/ir/scales.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "framework/base/random.h"

namespace graft::ir {
namespace {

// Sizes wander up to 20 and back, so the numbers move between the object and the heap.
TEST(Scales, ChangesAsAVectorDoes) {
  Scales scales;
  std::vector<int64_t> wanted;
  uint64_t draws = 0;
  const auto below = [&](size_t bound) { return static_cast<ptrdiff_t>(random_bits(1, draws++) % bound); };
  for (int64_t round = 1; round < 2000; ++round) {
    const ptrdiff_t position = below(wanted.size() + 1);
    const auto count = static_cast<size_t>(below(4));
    if (round % 7 == 0) {
      wanted.resize(static_cast<size_t>(below(12)));
      scales.resize(wanted.size());
    } else if (round % 3 == 0 && position < std::ssize(wanted)) {
      wanted.erase(wanted.begin() + position);
      scales.erase(scales.begin() + position);
    } else {
      wanted.insert(wanted.begin() + position, count, round);
      scales.insert(scales.begin() + position, count, round);
    }
    Scales copy = scales;
    ASSERT_TRUE(std::ranges::equal(copy, wanted)) << "round " << round;
    if (round % 5 == 0) scales = std::move(copy);
  }
}

}  // namespace
}  // namespace graft::ir
