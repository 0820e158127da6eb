// Lines of NumPy and PyTorch, ported as they stand, with sizes that coincide.

#include <string>
#include <vector>

#include "models/layers/embedding.h"
#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

class Ports : public WithGraph {
 protected:
  static std::string of(const Tensor& t) { return to_string(t.shape()); }

  /// 0, 1, 2, ... in stored order.
  Tensor counting(const Shape& shape) const { return cast(arange(g, shape), ElementType::f32); }
  Tensor per_sample(const Literal& values) const { return g.constant(values, {.batch = {""}}); }

  Size n = Graph::size("n");
  Size t = Graph::size("t");
};

TEST_F(Ports, SimilaritiesMinusOneHot) {
  const Tensor a = g.constant({{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {.batch = {""}, .output = {""}});
  for (const Shape& ids : {Shape{.output = {3}}, Shape{.batch = {3}}}) {
    const Tensor error = einsum("id,jd->ij", a, a) - one_hot(arange(g, ids), 3);
    EXPECT_EQ(evaluate(error), Floats(9, 0));
  }
}

TEST_F(Ports, ARowOfAnEmbeddingIsAddedToEachPosition) {
  const Embedding types(g.scope() / "types", 2, 384, init::constant(2));
  const Tensor h = full(g, {.batch = {n, t}, .output = {384}}, 1) + pick(types.weight(), 0, 0);
  EXPECT_EQ(of(h), "n,t|384");
  EXPECT_EQ(evaluate(h, {{n, 2}, {t, 3}}), Floats(size_t{2} * 3 * 384, 3));
  EXPECT_EQ(of(pick(types.weight(), 0, 0) + g.param("shift", {.output = {384}})), "384");
}

TEST_F(Ports, OuterDifferences) {
  const Floats values{1, 10, 100};
  const Floats differences{0, -9, -99, 9, 0, -90, 99, 90, 0};
  for (const Shape& shape : {Shape{.batch = {3}}, Shape{.batch = {n}}, Shape{.output = {3}}}) {
    const Tensor d = g.input("d" + to_string(shape), shape);
    EXPECT_EQ(evaluate(unsqueeze(d, 1) - unsqueeze(d, 0), {{d, values}}), differences) << of(d);
    EXPECT_EQ(evaluate(unsqueeze(d, 1) - d, {{d, values}}), differences) << of(d);
  }
}

TEST_F(Ports, ALengthMask) {
  const Tensor lengths = per_sample({1, 3, 2});
  for (const Shape& shape :
       {Shape{.batch = {3}}, Shape{.batch = {t}}, Shape{.output = {3}}, Shape{.output = {t}}}) {
    const Tensor positions = arange(g, shape);
    for (const Tensor& row : {positions, unsqueeze(positions, 0)}) {
      const Tensor mask = row < unsqueeze(lengths, 1);
      const Tensor h = counting({.batch = {3, positions.size(0)}, .output = {3}});
      const Tensor pooled =
          sum(h * unsqueeze(mask, -1), {.axes = {1}}) / sum(mask, {.axes = {1}, .keep_axes = true});
      const std::vector<Binding> length =
          positions.size(0) == t ? std::vector<Binding>{{t, 3}} : std::vector<Binding>{};
      EXPECT_EQ(evaluate(mask, length), (Floats{1, 0, 0, 1, 1, 1, 1, 1, 0})) << of(row);
      EXPECT_THAT(evaluate(pooled, length), are_near({0, 1, 2, 12, 13, 14, 19.5, 20.5, 21.5})) << of(row);
    }
  }
}

TEST_F(Ports, ACausalMask) {
  for (const Shape& shape : {Shape{.batch = {t}}, Shape{.output = {t}}}) {
    const Tensor positions = arange(g, shape);
    const Tensor sees = unsqueeze(positions, 0) <= unsqueeze(positions, 1);
    const Tensor x = full(g, {.batch = {n, t}, .output = {2}}, 1);
    const Tensor heads = swap_axes(unflatten(x, -1, {2, 1}), 1, 2);
    for (const Tensor& scores : {einsum("bqd,bkd->bqk", x, x), matmul(x, swap_axes(x, -1, -2)),
                                 matmul(heads, swap_axes(heads, -1, -2))}) {
      const Floats weights = evaluate(softmax(where(sees, scores, -infinity), -1), {{n, 2}, {t, 2}});
      ASSERT_EQ(weights.size(), size_t{1} << scores.rank());
      for (size_t i = 0; i < weights.size(); ++i)
        EXPECT_EQ(weights[i], (Floats{1, 0, 0.5, 0.5})[i % 4]) << of(scores);
    }
  }
}

TEST_F(Ports, LearnedPositions) {
  const Embedding table(g.scope() / "table", 2, 2, init::values({10, 20, 30, 40}));
  const Tensor h = counting({.batch = {n, t}, .output = {2}});
  const Floats expected{10, 21, 32, 43, 14, 25, 36, 47};
  for (const Tensor& positions :
       {table(arange(g, {.output = {t}})), table(arange(g, {.batch = {t}})),
        table(unsqueeze(arange(g, {.output = {t}}), 0)), slice(table.weight(), 0, {.stop = t})}) {
    EXPECT_EQ(of(h + positions), "n,t|2");
    EXPECT_EQ(evaluate(h + positions, {{n, 2}, {t, 2}}), expected) << of(positions);
    EXPECT_TRUE(gradients_are_right(square(h + positions), {{n, 2}, {t, 2}}));
  }

  const Tensor open = g.param("open", {.output = {2, 2}}, init::values({10, 20, 30, 40}));
  const Tensor placed =
      relu(counting({.batch = {n, 2}, .output = {2}}) + open) + g.param("bias", {}, init::constant(0));
  EXPECT_EQ(evaluate(placed, {{n, 2}}), expected);
  EXPECT_EQ(of(g.find("bias")), "2");
}

TEST_F(Ports, ATransposeMovesElementsOrIsRefused) {
  EXPECT_EQ(evaluate(transpose(g.constant({{1, 2}, {3, 4}}))), (Floats{1, 3, 2, 4}));
  EXPECT_EQ(evaluate(transpose(counting({.batch = {2, 2}}))), (Floats{0, 2, 1, 3}));
  EXPECT_REFUSED(transpose(counting({.batch = {2}, .output = {2}})), "Use swap_axes");
  EXPECT_REFUSED(transpose(counting({.output = {2, 2, 2}})), "Use swap_axes");
  EXPECT_REFUSED(evaluate(transpose(g.param("open", {.output = {2, 2}}))), "swap_axes");
}

TEST_F(Ports, ProductsOfMatrices) {
  const std::vector<Shape> splits{{.output = {2, 2}}, {.batch = {2, 2}}, {.batch = {2}, .output = {2}}};
  for (const Shape& a : splits) {
    for (const Shape& b : splits)
      EXPECT_EQ(evaluate(matmul(counting(a), counting(b))), (Floats{2, 3, 6, 11}));
  }
  const Tensor weight = g.param("weight", {.input = {2}, .output = {2}}, init::values({0, 1, 2, 3}));
  EXPECT_EQ(evaluate(matmul(counting(splits[2]), transpose(weight))), (Floats{1, 3, 3, 13}));
  EXPECT_TRUE(gradients_are_right(
      matmul(random_param("a", {.output = {2, 1, 2, 3}}), random_param("b", {.output = {3, 3, 2}}))));
}

TEST_F(Ports, LayersThatMultiplyFromTheRightKeepTheirBiasesVectors) {
  for (const Shape& shape :
       {Shape{.batch = {n}, .output = {3}}, Shape{.output = {4, 3}}, Shape{.output = {3}}}) {
    const Scope scope = g.scope() / shape.rank() / shape.batch.size();
    const Tensor bias = scope.param("bias", {.output = {4}});
    const Tensor hidden = relu(matmul(zeros(g, shape), scope.param("first", {.output = {3, 4}})) + bias);
    EXPECT_EQ(matmul(hidden, scope.param("second", {.output = {4, 5}})).shape(), shape.replaced(-1, {5}));
    EXPECT_EQ(of(bias), "4");
  }
}

TEST_F(Ports, StatementsAndBroadcastTo) {
  const Tensor total = state("total", {{0, 0}, {0, 0}});
  run([&] { total.value() += counting({.batch = {2}, .output = {2}}); });
  EXPECT_EQ(total.read(), (Floats{0, 1, 2, 3}));
  EXPECT_EQ(evaluate(broadcast_to(g.constant({1, 2}), {.batch = {2, 2}})), (Floats{1, 2, 1, 2}));
  EXPECT_REFUSED(broadcast_to(per_sample({1, 2}), {.batch = {2}, .output = {2}}), "ambiguous");
}

TEST_F(Ports, ALossDoesNotMatchAColumnWithARow) {
  const Tensor d = per_sample({1, 10, 100});
  EXPECT_REFUSED(mse(unsqueeze(d, 1), unsqueeze(d, 0)), "must match one to one");
  EXPECT_EQ(evaluate(mse(unsqueeze(d, 1), d)), Floats{0});
}

TEST_F(Ports, TwoReadingsAreRefusedWithTheWayToSayEach) {
  const Tensor weights = per_sample({1, 10}).named("weights");
  const Tensor x = counting({.batch = {2}, .output = {2}}).named("x");
  EXPECT_REFUSED(
      x * weights,
      "mul: the axes of 'x' (2|2) are ambiguous beside the axes of 'weights' (2|). With unsqueeze or "
      "reshape, make them 2|2 and 1|2 to broadcast as NumPy does, or 2|2 and 2|1 to broadcast row by row");
  EXPECT_EQ(evaluate(x * unsqueeze(weights, 0)), (Floats{0, 10, 2, 30}));
  EXPECT_EQ(evaluate(x * unsqueeze(weights, 1)), (Floats{0, 1, 20, 30}));
  EXPECT_REFUSED(zeros(g, {.batch = {n}, .output = {1}}) - zeros(g, {.batch = {n}}), "ambiguous");
  EXPECT_REFUSED(matmul(g.constant({1, 2}), transpose(g.constant({1, 2}))), "einsum");
}

TEST_F(Ports, RowsBroadcastUntilASymbolMakesThemAmbiguous) {
  const Tensor scaled = counting({.batch = {n}, .output = {2}}) * counting({.batch = {n}});
  EXPECT_EQ(evaluate(scaled, {{n, 3}}), (Floats{0, 0, 2, 3, 8, 10}));
  EXPECT_EQ(evaluate(scaled, {{n, 1}}), (Floats{0, 0}));
  EXPECT_REFUSED(evaluate(scaled, {{n, 2}}), "ambiguous");
}

}  // namespace
}  // namespace graft::test
