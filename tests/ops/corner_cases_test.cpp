// What the table of cases does not reach in the operators that index and resize, in atan2 and in cumprod:
// special values, integers, empty axes, changing sizes and refusals.

#include <cmath>
#include <limits>
#include <numeric>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class CornerCases : public OnEachBackend {
 protected:
  Tensor list(const Integers& values) const { return g.constant({.output = {values.size()}}, values); }
  Tensor line(const Floats& values) const { return g.constant({.output = {1, 1, values.size()}}, values); }

  Integers integers_of(const Tensor& t) const {
    Routine routine = g.compile(t);
    routine.run();
    return {routine.integers(t).begin(), routine.integers(t).end()};
  }

  Floats gradient_of_sum(const Tensor& t, const Tensor& parameter) const {
    g.compile(grad_update(sum(t))).run();
    return parameter.read_grad();
  }

  static Floats counting(int count) {
    Floats values(count);
    std::iota(values.begin(), values.end(), 0.0F);
    return values;
  }

  static constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
};
INSTANTIATE_ON_EACH_BACKEND(CornerCases);

TEST_P(CornerCases, Atan2IsTheStandardLibrarys) {
  Floats values{not_a_number};
  for (const float size : {0.0F, 1e-15F, 1e15F, infinity}) values.insert(values.end(), {size, -size});
  for (int step = -40; step <= 40; ++step) values.push_back(static_cast<float>(step) / 7);
  const Tensor x = g.constant({.output = {values.size()}}, values);
  const Floats angles = evaluate(atan2(unsqueeze(x, 1), x));
  for (size_t i = 0; i < angles.size(); ++i) {
    const float rise = values[i / values.size()];
    const float across = values[i % values.size()];
    const float wanted = std::atan2(rise, across);
    ASSERT_THAT(angles[i], testing::NanSensitiveFloatEq(wanted)) << rise << ", " << across;
    ASSERT_TRUE(std::isnan(wanted) || std::signbit(angles[i]) == std::signbit(wanted))
        << rise << ", " << across;
  }
}

TEST_P(CornerCases, Atan2HasAGradientAtAnyDistance) {
  const Tensor y = param("y", {0, 0, 1e-30F, 1e30F});
  EXPECT_THAT(gradient_of_sum(atan2(y, g.constant({0, 2, 1e-30F, 1e30F})), y),
              testing::Pointwise(testing::FloatEq(), Floats{0, 0.5, 5e29F, 5e-31F}));
}

TEST_P(CornerCases, CumprodHasAGradientAtZeros) {
  const Tensor x = param("x", {2, 0, 3, 0, 5});
  EXPECT_EQ(gradient_of_sum(cumprod(x, 0), x), (Floats{1, 8, 0, 0, 0}));
}

TEST_P(CornerCases, IntegersStayExact) {
  constexpr int32_t odd = 20'000'001;  // No f32 holds it.
  const Tensor t = list({odd, 2, -3});
  const Tensor ids = list({1, 0, 1});
  EXPECT_EQ(integers_of(roll(t, 0, -4)), (Integers{2, -3, odd}));
  EXPECT_EQ(integers_of(triu(stack({t, t}))), (Integers{odd, 2, -3, 0, 2, -3}));
  EXPECT_EQ(integers_of(pad_reflect(t, {{.after = 2}})), (Integers{odd, 2, -3, 2, odd}));
  EXPECT_EQ(integers_of(cumprod(t, 0)), (Integers{odd, 2 * odd, -6 * odd}));
  EXPECT_EQ(integers_of(scatter(t, 0, list({1, 2, 2}), t)), (Integers{odd, odd, -3}));
  EXPECT_EQ(integers_of(scatter(t, 0, list({2}), odd)), (Integers{odd, 2, odd}));
  EXPECT_EQ(integers_of(index_add(t, 0, ids, t)), (Integers{odd + 2, odd - 1, -3}));
  EXPECT_EQ(integers_of(segment_max(t, ids, 3)), (Integers{2, odd, std::numeric_limits<int32_t>::min()}));
  EXPECT_EQ(integers_of(adaptive_max_pool(reshape(t, {1, 1, 3}), {2})), (Integers{odd, 2}));
  EXPECT_EQ(integers_of(interpolate(reshape(t, {1, 1, 3}), {4})), (Integers{odd, odd, 2, -3}));
}

TEST_P(CornerCases, WhatIsReplacedLeavesNoNan) {
  EXPECT_EQ(evaluate(tril(g.constant({{1, not_a_number}, {2, 3}}))), (Floats{1, 0, 2, 3}));
  const Tensor t = g.constant({not_a_number, 1});
  EXPECT_EQ(evaluate(scatter(t, 0, list({0, 0}), t)), (Floats{1, 1}));
}

TEST_P(CornerCases, AdaptiveWindowsSeeOnlyTheirOwnElements) {
  const Tensor x = line({1, 3, 5, not_a_number, 2, 4, infinity});  // The windows: 0-1, 1-3, 3-5 and 5-6.
  const auto spoilt = testing::IsNan();
  EXPECT_THAT(evaluate(adaptive_avg_pool(x, {4})), testing::ElementsAre(2, spoilt, spoilt, infinity));
  EXPECT_THAT(evaluate(adaptive_max_pool(x, {4})), testing::ElementsAre(3, spoilt, spoilt, infinity));
}

TEST_P(CornerCases, SizesMayChangeBetweenRuns) {
  const Size wanted = Graph::size("wanted");
  const Tensor x = g.input("x", {.output = {1, 1, Graph::size("given")}});
  const Tensor nearest = interpolate(x, {wanted});
  const Tensor ends = adaptive_max_pool(x, {wanted});
  const Tensor starts = -adaptive_max_pool(-x, {wanted});
  Routine routine = g.compile(nearest, ends, starts);
  // With 26 and 22, f32 rounds a whole position down, in PyTorch too.
  for (const auto& [from, to] : {std::pair{1, 3}, {26, 22}, {12, 4}, {14, 46}, {9, 1}}) {
    const Floats positions = counting(from);
    routine.run({{x, positions}, {wanted, to}});
    const float scale = static_cast<float>(from) / static_cast<float>(to);
    for (int i = 0; i < to; ++i) {
      SCOPED_TRACE(text(from, " to ", to, " at ", i));
      EXPECT_EQ(routine.floats(nearest)[i], std::floor(static_cast<float>(i) * scale));
      EXPECT_EQ(routine.floats(starts)[i], i * from / to);
      EXPECT_EQ(routine.floats(ends)[i], ((i + 1) * from - 1) / to);
    }
  }
}

TEST_P(CornerCases, WindowsAreExactWhereF32IsNot) {
  constexpr int from = 12'001;
  constexpr int to = 6'007;
  const Floats ends = evaluate(adaptive_max_pool(line(counting(from)), {to}));
  for (int i = 0; i < to; ++i) ASSERT_EQ(ends[i], ((i + 1) * from - 1) / to) << i;
}

TEST_P(CornerCases, AdaptiveAveragesMayTileAnAxisOrCoverIt) {
  const Tensor x = g.param("x", OpenShape::exactly({.output = {1, 2, 4, 3}}), init::values(counting(24)));
  EXPECT_THAT(evaluate(adaptive_avg_pool(x, {1})), are_near({5.5, 17.5}));
  EXPECT_THAT(evaluate(adaptive_avg_pool(x, {2})), are_near({2, 3, 8, 9, 14, 15, 20, 21}));
  for (const int size : {1, 2}) EXPECT_TRUE(gradients_are_right(sum(square(adaptive_avg_pool(x, {size})))));
}

TEST_P(CornerCases, AnAxisThatKeepsItsSizeIsNotBlended) {
  const Tensor x = g.constant({.output = {1, 1, 2, 2}}, Floats{1, 3, not_a_number, 0});
  EXPECT_THAT(evaluate(interpolate(x, {2, 1}, {.mode = Interpolation::linear})),
              testing::ElementsAre(2, testing::IsNan()));
}

TEST_P(CornerCases, OneAlignedPixelIsTheFirst) {
  const InterpolateOptions aligned{.mode = Interpolation::linear, .align_corners = true};
  EXPECT_EQ(evaluate(interpolate(line({3, 5, 9}), {1}, aligned)), Floats{3});
  EXPECT_EQ(evaluate(interpolate(line({3}), {2}, aligned)), (Floats{3, 3}));
}

TEST_P(CornerCases, VolumesAreResizedToo) {
  const Tensor cube = g.constant({.output = {1, 1, 2, 2, 2}}, counting(8));
  const InterpolateOptions smooth{.mode = Interpolation::linear};
  EXPECT_EQ(evaluate(interpolate(cube, {3, 1, 1})), (Floats{0, 0, 4}));
  EXPECT_THAT(evaluate(interpolate(cube, {3, 1, 1}, smooth)), are_near({1.5, 3.5, 5.5}));
  EXPECT_THAT(evaluate(adaptive_avg_pool(cube, {3, 1, 1})), are_near({1.5, 3.5, 5.5}));
  EXPECT_EQ(evaluate(adaptive_max_pool(cube, {3, 1, 1})), (Floats{3, 7, 7}));
}

// Vector code takes a long row of indices in one go, and must still meet equal ones in order.
TEST_P(CornerCases, LongRowsOfIndicesMayRepeat) {
  const Floats values = counting(100);
  Integers last_digits;
  for (const float value : values) last_digits.push_back(static_cast<int32_t>(value) % 10);
  const Tensor source = g.constant({.output = {100}}, values);
  const Tensor ids = list(last_digits);
  const Tensor blank = zeros(g, {.output = {10}});
  EXPECT_EQ(evaluate(scatter(blank, 0, ids, source) - 90), counting(10));
  EXPECT_EQ(evaluate(segment_max(source, ids, 10) - 90), counting(10));
  EXPECT_THAT(evaluate((index_add(blank, 0, ids, source) - 450) / 10), are_near(counting(10)));
  EXPECT_EQ(integers_of(segment_sum(ids, ids, 10)), (Integers{0, 10, 20, 30, 40, 50, 60, 70, 80, 90}));
  EXPECT_REFUSED(evaluate(segment_sum(source, ids, 9)), "index 9");
}

TEST_P(CornerCases, AnAxisMayBeEmpty) {
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n}});
  const Tensor ids = g.labels("ids", {.batch = {n}});
  const Tensor y = segment_mean(cumprod(roll(x, 0, 3), 0), ids, 2);
  EXPECT_EQ(evaluate(y, {{x, Floats{}}, {ids, Integers{}}}), (Floats{0, 0}));
}

TEST_P(CornerCases, PaddedRowsReachNoSegment) {
  const Size n = Graph::size("n");
  const Tensor x = g.input("x", {.batch = {n}});
  const Tensor ids = g.labels("ids", {.batch = {n}});
  const Tensor y = concat(
      {segment_mean(x, ids, 2), segment_max(x, ids, 2), scatter(zeros(g, {.output = {2}}), 0, ids, x)});
  Routine routine = g.compile({.round_sizes = true}, y);
  routine.run({{x, Floats{-1, -2, -3}}, {ids, Integers{0, 1, 0}}});
  EXPECT_EQ(routine.read(y), (Floats{-2, -2, -1, -2, -3, -2}));
}

TEST_P(CornerCases, AnIndexOutsideItsAxisThrows) {
  const Tensor t = g.constant({1, 2});
  for (const int32_t wrong : {-1, 2}) {
    const Tensor ids = list({0, wrong});
    for (const Tensor& y : {scatter(t, 0, ids, t), index_add(t, 0, ids, t), segment_sum(t, ids, 2)})
      EXPECT_REFUSED(evaluate(y), text("index ", wrong));
  }
}

TEST(CornerCaseRefusals, NameTheirCause) {
  const Graph g;
  const Tensor row = g.input("row", {.output = {3}});
  const Tensor image = g.input("image", {.batch = {2}, .output = {3, 4, 5}});
  const Tensor ids = g.labels("ids", {.output = {2}});
  EXPECT_REFUSED(roll(row, 1, 1), "'row' has no axis 1");
  EXPECT_REFUSED(cumprod(row, -2), "'row' has no axis -2");
  EXPECT_REFUSED(tril(row), "'row' must be [..., rows, columns]");
  EXPECT_REFUSED(pad_reflect(row, {{.before = 3}}), "the padding before is 3");
  EXPECT_REFUSED(pad_replicate(row, {{.after = -1}}), "the padding after is -1");
  EXPECT_REFUSED(pad_replicate(row, {{.axis = 0}, {.axis = -1}}), "axis -1 is named twice");
  EXPECT_REFUSED(interpolate(row, {2}), "'row' must be [n, channels], and then spatial axes");
  EXPECT_REFUSED(interpolate(image, {2}, {.align_corners = true}),
                 "align_corners needs Interpolation::linear");
  EXPECT_REFUSED(adaptive_avg_pool(image, {2, 2, 2}), "the number of sizes is 3, but must be 2");
  EXPECT_REFUSED(adaptive_max_pool(image, {2, 0}), "the new size of axis 3 is 0");
  EXPECT_REFUSED(index_select(row, 0, row), "'row' must hold integers");
  EXPECT_REFUSED(index_add(row, 0, ids, row), "axis 0 of the source is 3, but must be 2");
  EXPECT_REFUSED(scatter(row, 0, ids, image), "'image' must be of rank 1");
  EXPECT_REFUSED(scatter(ids, 0, ids, 0.5), "integers cannot be set to 0.5");
  EXPECT_REFUSED(segment_sum(row, ids, 4), "the number of ids is 2, but must be 3");
}

}  // namespace
}  // namespace graft::test
