#include <algorithm>
#include <set>

#include "models/data/array_dataset.h"
#include "models/data/crop_and_flip.h"
#include "models/data/sample_order.h"
#include "models/data/spirals.h"
#include "models/data/split.h"
#include "models/data/subset.h"
#include "models/data/token_windows.h"
#include "tests/support/batches.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::ElementsAre;
using Numbers = std::vector<int64_t>;

template <class Number>
std::vector<Number> counting(size_t count, Number first = 0) {
  std::vector<Number> numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

SharedDataset numbered(int64_t size) {
  return array_dataset({{"y", Array(counting<int32_t>(size), {size})}});
}

/// Sample n is n + 1 sevens.
class Sentences final : public Dataset {
 public:
  int64_t size() const override { return 5; }
  std::vector<Field> fields() const override { return {{"tokens", ElementType::i32, {Field::varying}}}; }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const override {
    if (samples.empty()) return;
    const int64_t longest = std::ranges::max(samples) + 1;
    const std::span<int32_t> tokens = batch.ints("tokens", {longest});
    for (size_t row = 0; row < samples.size(); ++row)
      std::fill_n(&tokens[row * longest], samples[row] + 1, 7);
  }
};

TEST(Batch, TakesAnotherLengthEachTimeInTheSameMemory) {
  const Sentences sentences;
  Batch batch(sentences);
  batch.load(Numbers{4, 4});
  const int32_t* memory = batch["tokens"].ints.data();
  batch.load(Numbers{0, 2});
  EXPECT_THAT(batch["tokens"].dims, ElementsAre(2, 3));
  EXPECT_THAT(batch["tokens"].ints, ElementsAre(7, 0, 0, 7, 7, 7));
  EXPECT_EQ(batch["tokens"].ints.data(), memory);
  EXPECT_EQ(batch["tokens"].bytes().size(), 24U);
}

TEST(Batch, NamesMistakes) {
  const Sentences sentences;
  Batch batch(sentences);
  EXPECT_REFUSED(batch.load(Numbers{5}), "a data set of 5 has no sample 5");
  EXPECT_REFUSED(batch.load({}), "did not fill its field 'tokens'");
  EXPECT_REFUSED(batch["words"], "no field 'words'; it has tokens");
  EXPECT_REFUSED(batch.floats("tokens"), "holds ints, not floats");
  EXPECT_REFUSED(batch.ints("tokens"), "1 varying dims, but was given 0");
}

TEST(ArrayDataset, ConvertsAndScalesRows) {
  const SharedDataset data = array_dataset({{.name = "x",
                                             .values = Array(counting<uint8_t>(6), {3, 2}),
                                             .type = ElementType::f32,
                                             .scaling = {1, 2}}});
  Batch batch(*data);
  batch.load(Numbers{2, 0});
  EXPECT_THAT(batch["x"].floats, ElementsAre(1.5, 2, -0.5, 0));
  EXPECT_REFUSED(
      array_dataset({{"x", Array(counting<float>(3), {3})}, {"y", Array(counting<float>(2), {2})}}),
      "'y' has 2 samples, but 'x' has 3");
}

TEST(Subset, Nests) {
  const Subset inner_of_outer(std::make_shared<Subset>(numbered(10), Numbers{9, 7, 5}), {2, 0});
  EXPECT_THAT(whole_batch(inner_of_outer)["y"].ints, ElementsAre(5, 9));
  EXPECT_REFUSED(Subset(numbered(3), {3}), "no sample 3");
}

TEST(Split, PartsAreDisjointWholeAndSeeded) {
  const auto valid_of = [](uint64_t seed) {
    return whole_batch(*split_dataset(numbered(50), 0.2, seed).valid)["y"].ints;
  };
  std::vector<int32_t> both = whole_batch(*split_dataset(numbered(50), 0.2, 1).train)["y"].ints;
  EXPECT_EQ(both.size(), 40U);
  std::ranges::copy(valid_of(1), std::back_inserter(both));
  std::ranges::sort(both);
  EXPECT_EQ(both, counting<int32_t>(50));
  EXPECT_NE(valid_of(1), valid_of(2));

  EXPECT_EQ(split_dataset(numbered(3), 0, 1).valid, nullptr);
  EXPECT_EQ(split_dataset(numbered(3), 0.01, 1).valid->size(), 1);
  EXPECT_REFUSED(split_dataset(numbered(1), 0.1, 1), "leaves none of 1 samples");
  EXPECT_REFUSED(split_dataset(numbered(3), 1, 1), "below 1");
}

Numbers epoch_of(const SampleOrder& order, int64_t epoch, int64_t position = 0) {
  Numbers samples(order.size - position);
  order.fill(epoch, position, samples);
  return samples;
}

TEST(SampleOrder, EachEpochHasEverySampleOnce) {
  for (const int64_t size : {1, 2, 3, 64, 65, 1000}) {
    Numbers samples = epoch_of({.size = size, .seed = 3}, 1);
    std::ranges::sort(samples);
    EXPECT_EQ(samples, counting<int64_t>(size));
  }
}

TEST(SampleOrder, GoesOnFromAnyPosition) {
  const SampleOrder order{.size = 100, .seed = 3};
  const Numbers whole = epoch_of(order, 2);
  EXPECT_EQ(epoch_of(order, 2, 37), Numbers(whole.begin() + 37, whole.end()));
  EXPECT_NE(epoch_of(order, 3), whole);
  EXPECT_NE(order.key(2), order.key(3));
  EXPECT_EQ(epoch_of({.size = 5, .shuffle = false}, 2), counting<int64_t>(5));
  EXPECT_REFUSED(epoch_of(order, 0, -1), "from position -1");
}

TEST(SampleOrder, FavoursNoOrder) {
  std::map<Numbers, int> times_seen;
  for (int epoch = 0; epoch < 6000; ++epoch) ++times_seen[epoch_of({.size = 3}, epoch)];
  EXPECT_EQ(times_seen.size(), 6U);
  for (const auto& [order, times] : times_seen) EXPECT_NEAR(times, 1000, 120);
}

TEST(CropAndFlip, GivesEveryShiftAndMirrorImageAndNothingElse) {
  const auto pixel = [](int channel, int row, int column) {
    return row < 0 || row > 2 || column < 0 || column > 3
               ? -1.0F
               : static_cast<float>(channel * 12 + row * 4 + column);
  };
  std::set<std::vector<float>> expected;
  for (int variant = 0; variant < 18; ++variant) {
    std::vector<float> image;
    for (int i = 0; i < 24; ++i) {
      image.push_back(pixel(i / 12, i / 4 % 3 + variant % 3 - 1,
                            (variant < 9 ? i % 4 : 3 - i % 4) + variant / 3 % 3 - 1));
    }
    expected.insert(image);
  }
  const SharedDataset data = crop_and_flip(array_dataset({{"x", Array(counting<float>(24), {1, 2, 3, 4})}}),
                                           {.padding = 1, .background = -1});
  std::set<std::vector<float>> seen;
  for (uint64_t key = 0; key < 300; ++key) seen.insert(whole_batch(*data, key)["x"].floats);
  EXPECT_EQ(seen, expected);
  EXPECT_REFUSED(crop_and_flip(spirals()), "does not hold f32 images");
}

TEST(CropAndFlip, TreatsASampleAlikeInAnyBatch) {
  const SharedDataset data = crop_and_flip(array_dataset({{"x", Array(counting<float>(50), {2, 1, 5, 5})}}));
  Batch alone(*data);
  alone.load(Numbers{1}, 9);
  const std::vector<float> together = whole_batch(*data, 9)["x"].floats;
  EXPECT_EQ(alone["x"].floats, std::vector<float>(together.begin() + 25, together.end()));
}

TEST(Spirals, PointsLieOnTheirArms) {
  const Batch batch = whole_batch(*spirals({.points = 6, .turns = 0, .noise = 0}));
  EXPECT_THAT(batch["y"].ints, ElementsAre(0, 1, 0, 1, 0, 1));
  for (size_t point = 0; point < 6; ++point) EXPECT_EQ(batch["x"].floats[2 * point] < 0, point % 2 == 1);
}

TEST(TokenWindows, ConsecutiveOnesPredictEachTokenOnce) {
  const Batch batch =
      whole_batch(*token_windows(Array(counting<int32_t>(9), {9}), {.context = 3, .begin = 1}));
  EXPECT_THAT(batch["x"].ints, ElementsAre(1, 2, 3, 4, 5, 6, 7, 0, 0));
  EXPECT_THAT(batch["y"].ints, ElementsAre(2, 3, 4, 5, 6, 7, 8, padding_target, padding_target));
}

TEST(TokenWindows, RandomOnesStartAnywhereWithinTheirPart) {
  const SharedDataset data =
      token_windows(Array(counting<int32_t>(20), {20}), {.context = 3, .random = true, .end = 8});
  std::set<int32_t> starts;
  for (uint64_t key = 0; key < 50; ++key) {
    const Batch batch = whole_batch(*data, key);
    starts.insert(batch["x"].ints[0]);
    EXPECT_EQ(batch["y"].ints[2], batch["x"].ints[0] + 3);
  }
  EXPECT_THAT(starts, ElementsAre(0, 1, 2, 3, 4));
}

}  // namespace
}  // namespace graft::test
