// sort, argsort and topk against std::stable_sort.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "ops/ops.h"
#include "optim/accumulator.h"
#include "tests/support/backends.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

SUITE_ON_EACH_BACKEND(Sorting);

Integers evaluate_integers(const Tensor& t) {
  Routine routine = t.graph().compile(t);
  routine.run();
  return {routine.integers(t).begin(), routine.integers(t).end()};
}

// Many ties, and every special value.
Floats hard_to_sort(int64_t count) {
  const Floats kinds{NAN, infinity, -infinity, 0.0F, -0.0F, 1, -1};
  Floats values = formula("values", count);
  const Integers choices = formula_integers("kinds", count, 2 * kinds.size());
  for (int64_t i = 0; i < count; ++i) {
    if (choices[i] < std::ssize(kinds)) values[i] = kinds[choices[i]];
  }
  return values;
}

// The first k positions of each row.
Integers stable_order(const Floats& values, int64_t length, int64_t k, bool descending) {
  const auto is_less = [](float a, float b) { return std::isnan(b) ? !std::isnan(a) : a < b; };
  Integers all;
  for (int64_t start = 0; start < std::ssize(values); start += length) {
    Integers order(length);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](int32_t i, int32_t j) {
      return descending ? is_less(values[start + j], values[start + i])
                        : is_less(values[start + i], values[start + j]);
    });
    all.insert(all.end(), order.begin(), order.begin() + k);
  }
  return all;
}

TEST_P(Sorting, IsStableAndPutsNanAboveInfinity) {
  for (const int64_t length : {1, 2, 3, 8, 17, 100}) {
    const Floats values = hard_to_sort(3 * length);
    const Tensor x = g.constant({.output = {3, length}}, values);
    for (const bool descending : {false, true}) {
      EXPECT_EQ(evaluate_integers(argsort(x, {.descending = descending})),
                stable_order(values, length, length, descending))
          << length << ' ' << descending;
    }
  }
}

TEST_P(Sorting, TopkIsTheStartOfTheSortedRow) {
  constexpr int64_t length = 70;
  const Floats values = hard_to_sort(2 * length);
  const Tensor x = g.constant({.output = {2, length}}, values);
  for (const int64_t k : {0, 1, 2, 5, 32, 70}) {
    for (const bool largest : {false, true}) {
      EXPECT_EQ(evaluate_integers(topk(x, k, {.largest = largest}).indices),
                stable_order(values, length, k, largest))
          << k << ' ' << largest;
    }
  }
}

// The largest lie among many ties and NaN. In the other rows they all lie in one group, or each in its own.
TEST_P(Sorting, TopkOfALongRowMissesNoGroup) {
  constexpr int64_t length = 600;
  Floats values = hard_to_sort(length);
  for (int64_t i = 0; i < length; ++i) values.push_back(static_cast<float>(i % 128 == 5 ? i : 0));
  for (int64_t i = 0; i < length; ++i) values.push_back(static_cast<float>(i));
  const Tensor x = g.constant({.output = {3, length}}, values);
  for (const int64_t k : {1, 3, 16}) {
    for (const bool largest : {false, true}) {
      EXPECT_EQ(evaluate_integers(topk(x, k, {.largest = largest}).indices),
                stable_order(values, length, k, largest))
          << k << ' ' << largest;
    }
  }
  const Tensor counting = cast(arange(g, {.output = {length}}), ElementType::i32) + 20'000'000;
  EXPECT_EQ(evaluate_integers(topk(counting, 3).indices), (Integers{599, 598, 597}));
}

TEST_P(Sorting, IntegersStayExact) {
  constexpr int32_t lowest = std::numeric_limits<int32_t>::min();
  constexpr int32_t highest = std::numeric_limits<int32_t>::max();
  const Tensor t = g.constant({.output = {5}}, Integers{highest, 20'000'001, lowest, 20'000'000, highest});
  EXPECT_EQ(evaluate_integers(sort(t).values), (Integers{lowest, 20'000'000, 20'000'001, highest, highest}));
  EXPECT_EQ(evaluate_integers(argsort(t, {.descending = true})), (Integers{0, 4, 1, 3, 2}));
}

TEST_P(Sorting, AnAxisMayBeEmpty) {
  EXPECT_EQ(evaluate(sort(zeros(g, {.output = {2, 0}})).values), Floats{});
  EXPECT_EQ(evaluate(sort(zeros(g, {.output = {0, 2}})).values), Floats{});
}

TEST(LongSort, IsSharedAmongThreads) {
  constexpr int64_t length = 20'000;
  const Graph g({.threads = 2});
  const Floats values = hard_to_sort(length);
  const Tensor x = g.constant({.output = {length}}, values);
  EXPECT_EQ(evaluate_integers(argsort(x)), stable_order(values, length, length, false));
}

TEST(SortRefusals, NameTheirCause) {
  const Graph g;
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {3}});
  EXPECT_REFUSED(sort(x, {.axis = 2}), "'x' has no axis 2");
  EXPECT_REFUSED(argsort(x, {.axis = 0}), "the size of axis 0 is n, but must be a number");
  EXPECT_REFUSED(topk(x, 4), "k is 4, but must be at most 3");
  EXPECT_REFUSED(topk(x, -1), "k is -1, but must be at least 0");
}

TEST(SortedSamples, CannotBeAccumulatedInParts) {
  const Graph g;
  const Tensor x =
      g.input("x", {.batch = {4}, .output = {3}}) * g.param("w", {.input = Row{}, .output = {3}});
  const auto accumulate = [&](int axis) {
    g.compile(GradientAccumulator(mean(sort(x, {.axis = axis}).values)).add());
  };
  EXPECT_NO_THROW(accumulate(1));
  EXPECT_REFUSED(accumulate(0), "sort");
}

}  // namespace
}  // namespace graft::test
