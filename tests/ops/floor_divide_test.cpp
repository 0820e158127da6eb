// floor_divide and remainder. The expected values are Python's.
#include <cmath>
#include <limits>

#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class FloorDivide : public OnEachBackend {
 protected:
  template <class Integer>
  Tensor list(const std::vector<Integer>& values) const {
    return g.constant({.output = {values.size()}}, values);
  }

  Longs computed(const Tensor& t) const {
    Routine routine = g.compile(t);
    routine.run();
    return routine.read_integers(t);
  }

  template <class Integer>
  void expect_errors_at_the_limits() const {
    const Tensor lowest = list<Integer>({std::numeric_limits<Integer>::min()});
    EXPECT_REFUSED(evaluate(floor_divide(lowest, -1)), "integer overflow");
    EXPECT_EQ(computed(remainder(lowest, -1)), Longs{0});
    const Tensor with_zero = list<Integer>({1, 0});
    EXPECT_REFUSED(evaluate(floor_divide(with_zero, with_zero).named("q")),
                   "division by 0, in a result for q");
    EXPECT_REFUSED(evaluate(remainder(lowest, 0)), "integer division by 0");
  }
};
INSTANTIATE_ON_EACH_BACKEND(FloorDivide);

TEST_P(FloorDivide, OfI32IsExact) {
  const Tensor a = list<int32_t>({7, -7, 7, -7, -6, 2'147'483'647, -2'000'000'001});
  const Tensor b = list<int32_t>({2, 2, -2, -2, 3, 2'147'483'646, 2'000'000'000});
  EXPECT_EQ(floor_divide(a, b).type(), ElementType::i32);
  EXPECT_EQ(computed(floor_divide(a, b)), (Longs{3, -4, -4, 3, -2, 1, -2}));
  EXPECT_EQ(computed(remainder(a, b)), (Longs{1, 1, -1, -1, 0, 1, 1'999'999'999}));
  EXPECT_EQ(evaluate(remainder(a, 10) * 0.5), (Floats{3.5, 1.5, 3.5, 1.5, 2, 3.5, 4.5}));
}

TEST_P(FloorDivide, OfI64IsExact) {
  const Tensor a = list<int64_t>({9'000'000'000'000'000'007, -9'000'000'000'000'000'007});
  EXPECT_EQ(computed(floor_divide(a, 10)), (Longs{900'000'000'000'000'000, -900'000'000'000'000'001}));
  EXPECT_EQ(computed(remainder(a, 10)), (Longs{7, 3}));
  EXPECT_EQ(computed(remainder(a, -9'000'000'000'000'000'006)), (Longs{-9'000'000'000'000'000'005, -1}));
}

TEST_P(FloorDivide, ByZeroOrPastTheRangeIsAnError) {
  expect_errors_at_the_limits<int32_t>();
  expect_errors_at_the_limits<int64_t>();
  const Tensor out = g.symbol("out");
  EXPECT_REFUSED(run([&] { out.value() = remainder(Expr(1), 0); }), "integer division by 0");
  EXPECT_REFUSED(run([&] { out.value() /= 0; }), "integer division by 0");
}

TEST_P(FloorDivide, OfFloatsFollowsTheExactRest) {
  const Tensor a = g.constant({7.5, -7.5, 7.5, 1, -1, 5});
  const Tensor b = g.constant({2, 2, -2, 0.1, infinity, infinity});
  EXPECT_EQ(evaluate(floor_divide(a, b)), (Floats{3, -4, -4, 9, -1, 0}));
  EXPECT_EQ(evaluate(remainder(a, b)), (Floats{1.5, 0.5, -0.5, std::fmod(1.F, 0.1F), infinity, 5}));
  EXPECT_EQ(evaluate(floor_divide(g.constant({1, -1}), 0)), (Floats{infinity, -infinity}));
  EXPECT_TRUE(std::isnan(evaluate(remainder(g.constant({1, 2}), 0))[0]));
}

TEST_P(FloorDivide, OnlyTheRemainderHasSlopes) {
  const Tensor a = param("a", {7.5, -7.5});
  const Tensor b = param("b", {2, 2});
  g.compile(grad_update(sum(remainder(a, b) + floor_divide(a, b)))).run();
  EXPECT_EQ(a.read_grad(), (Floats{1, 1}));
  EXPECT_EQ(b.read_grad(), (Floats{-3, 4}));
}

TEST_P(FloorDivide, OfPositionsGivesIndices) {
  const Tensor cells = arange(g, {.output = {5}});
  EXPECT_EQ(evaluate(gather(g.constant({10, 20, 30}), 0, remainder(cells - 1, 3))),
            (Floats{30, 10, 20, 30, 10}));
}

}  // namespace
}  // namespace graft::test
