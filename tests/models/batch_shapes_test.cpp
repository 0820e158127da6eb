#include "models/train/batch_shapes.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include <gmock/gmock.h>

#include "framework/base/random.h"

namespace graft::test {
namespace {

constexpr BatchLimits wide_limits{.texts = 1000, .length = 510};

/// The longest first. Most are short, as in real data.
std::vector<int64_t> drawn_lengths(uint64_t seed, int64_t count, uint64_t spread) {
  std::vector<int64_t> lengths;
  for (int64_t text = 0; text < count; ++text) {
    const uint64_t bits = random_bits(seed, text);
    lengths.push_back(static_cast<int64_t>(bits % spread * (bits / spread % spread) / spread + 3));
  }
  std::ranges::sort(lengths, std::greater());
  return lengths;
}

TEST(BatchShapes, AreExactOnlyWhereThatPays) {
  using Shapes = std::vector<BatchShape>;
  EXPECT_EQ(batch_shapes(std::vector<int64_t>{60, 50, 9, 9, 7}, wide_limits),
            (Shapes{{2, 64}, {2, 12}, {1, 8}}));
  EXPECT_EQ(batch_shapes(std::vector<int64_t>(100, 9), wide_limits), (Shapes{{64, 9}, {32, 9}, {4, 9}}));
  EXPECT_EQ(batch_shapes(std::vector<int64_t>(320, 9), wide_limits), (Shapes{{224, 9}, {64, 9}, {32, 9}}));
  EXPECT_EQ(batch_shapes(std::vector<int64_t>{500, 0}, wide_limits), (Shapes{{1, 510}, {1, 4}}));
}

TEST(BatchShapes, HoldEveryTextWithinTheLimits) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const std::vector<int64_t> lengths =
        drawn_lengths(seed, static_cast<int64_t>(seed * seed), 10 * seed + 1);
    const BatchLimits limits{.texts = static_cast<int64_t>(seed % 20 + 1), .length = wide_limits.length};
    int64_t first = 0;
    for (const BatchShape& shape : batch_shapes(lengths, limits)) {
      EXPECT_LE(shape.texts, limits.texts);
      EXPECT_LE(shape.length, limits.length);
      EXPECT_GE(shape.length, lengths.at(first));
      first += shape.texts;
    }
    EXPECT_EQ(first, std::ssize(lengths));
  }
}

TEST(BatchShapes, OfManyTextsAreFewAndHaveLittlePadding) {
  const std::vector<int64_t> lengths = drawn_lengths(1, 10'000, 50);
  int64_t padded = 0;
  std::set<std::pair<int64_t, int64_t>> plans;
  for (const BatchShape& shape : batch_shapes(lengths, wide_limits)) {
    padded += shape.texts * shape.length;
    plans.emplace(shape.texts, shape.length);
  }
  const int64_t tokens = std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
  EXPECT_LT(padded, tokens + tokens / 20);
  EXPECT_LT(plans.size(), 40U);
}

}  // namespace
}  // namespace graft::test
