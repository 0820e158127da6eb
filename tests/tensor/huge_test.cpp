// Tensors of more than 2^31 elements.
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

constexpr int64_t rows = (1 << 16) + 1;
constexpr int64_t width = 1 << 15;

class Huge : public WithGraph {
 protected:
  /// Zeros between a 1 and a 2.
  Tensor stored(const Shape& shape) const {
    return g.state("huge", shape, {.init = [](std::span<float> values, const Shape&, uint64_t) {
                     values.front() = 1;
                     values.back() = 2;
                   }});
  }
};

// Those that are disabled take up to 9 GB of memory.

TEST_F(Huge, DISABLED_ATableIsSummedGatheredMultipliedAndUpdated) {
  const Tensor table = stored({.input = {width}, .output = {rows}});
  const Tensor last = cast(g.constant({rows - 1}), ElementType::i32);
  EXPECT_EQ(evaluate(sum(table)), Floats{3});
  EXPECT_EQ(evaluate(embedding(table, last)).back(), 2);
  EXPECT_EQ(evaluate(matmul(table, full(g, {.output = {width}}, 3))).back(), 6);
  EXPECT_EQ(evaluate(matmul(table, full(g, {.batch = {4}, .output = {width}}, 3))).back(), 6);
  run([&] { table.value() = table.value() * 2 + 1; });
  EXPECT_EQ(evaluate(embedding(table, last)).back(), 5);
  EXPECT_THAT(evaluate(mean(table)), are_near({1}));
}

TEST_F(Huge, DISABLED_OneLongAxisIsReduced) {
  const Tensor line = stored({.output = {rows * width}});
  EXPECT_EQ(evaluate(sum(line)), Floats{3});
  EXPECT_EQ(evaluate(max(line * 2 + 1)), Floats{5});
}

TEST_F(Huge, PositionsThatWouldBeRoundedAreRefused) {
  const Shape shape{.output = {rows * width}};
  EXPECT_REFUSED(argmax(full(g, shape, 1)), "at most 16777216");
  EXPECT_REFUSED(arange(g, shape), "at most 16777216");
  EXPECT_REFUSED(cross_entropy(full(g, shape, 1), g.labels("y", {})), "at most 16777216");
}

}  // namespace
}  // namespace graft::test
