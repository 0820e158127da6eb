// Sums that are added up in blocks equal the interpreter's. The terms are small whole numbers, so any order
// is exact.

#include "ops/ops.h"
#include "tests/support/backends.h"
#include "tests/support/fixture.h"

namespace graft::test {
namespace {

class LongSums : public WithGraph {
 protected:
  Tensor integers(const Row& axes, uint32_t limit) const {
    const Shape shape{.output = axes};
    return g.constant(shape, formula_integers(to_string(shape), shape.elements().number(), limit));
  }
  Tensor terms(const Row& axes) const { return cast(integers(axes, 9), ElementType::f32); }

  void expect_blocks_like_interpreter(const Code& code, const Tensor& result) const {
    const auto run_on = [&](Backend backend) {
      Routine routine = g.compile({.backend = backend}, code, result);
      routine.run();
      return routine.read(result);
    };
    const Floats wanted = run_on(Backend::interpreter);
    EXPECT_EQ(run_on(Backend::fused), wanted);
    EXPECT_EQ(run_on(Backend::unfused), wanted);
    EXPECT_THAT(g.compile(code, result).code("sums"), testing::HasSubstr(".blocks"));
  }
};

TEST_F(LongSums, OverAnyAxes) {
  const std::vector<std::pair<Row, std::vector<int>>> sums{
      {{2, 4097}, {1}},       {{3, 5120}, {1}},         {{2, 1031, 3}, {1}},      {{2, 1500, 17}, {1}},
      {{3, 2, 4100}, {0, 2}}, {{2, 7, 3, 700}, {1, 3}}, {{2, 2, 2, 4099}, {1, 3}}};
  for (const auto& [sizes, axes] : sums)
    expect_blocks_like_interpreter({}, sum(terms(sizes), {.axes = axes}));
}

TEST_F(LongSums, WithPaddingPositionsAndAStart) {
  const Tensor x = terms({2, 5000});
  const Tensor total = g.state("total", {.output = {2}});
  const Code code = g.code("sum", [&] {
    const Index row = iterate(2);
    const Index i = iterate(5003);
    total.value() = 7;
    total.value()(row) -= x.value()(row, i - 2) * (position(i) > 600);
  });
  expect_blocks_like_interpreter(code, total + 0);
}

TEST_F(LongSums, Scattered) {
  expect_blocks_like_interpreter({}, scatter_add(terms({5}), 0, integers({5001}, 5), terms({5001})));
  expect_blocks_like_interpreter({},
                                 scatter_add(terms({300, 3}), 0, integers({4500, 3}, 300), terms({4500, 3})));
  expect_blocks_like_interpreter({}, scatter_add(terms({2, 7}), 1, integers({2, 4200}, 7), terms({2, 4200})));
}

}  // namespace
}  // namespace graft::test
