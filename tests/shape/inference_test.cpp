#include "ops/ops.h"
#include "tests/support/backends.h"

namespace graft::test {
namespace {

using Inference = WithGraph;

std::string shape_of(const Tensor& tensor) { return to_string(tensor.shape()); }

TEST(Sizes, AreArithmeticOnSymbols) {
  const Size n = Size::symbol("n");
  EXPECT_TRUE(n * 6 / n == 6);
  EXPECT_TRUE((n + 2) - 2 == n);
  EXPECT_EQ(to_string((n + 1) * (n - 1)), "n*n-1");
  EXPECT_EQ(((n - 3) / 2 + 1).evaluate({{"n", 8}}), 3);
  EXPECT_REFUSED(n.number(), "the size 'n' has no value here");
  EXPECT_REFUSED(n / 0, "divided by zero");
  EXPECT_REFUSED(Size(int64_t{1} << 62) * 2, "does not fit in 64 bits");
}

TEST(Shapes, AreWrittenBatchInputOutputAndStoredBatchOutputInput) {
  const Shape shape{.batch = {2}, .input = {3}, .output = {4, Axis(5, "width")}};
  EXPECT_EQ(to_string(shape), "2|3->4,width=5");
  EXPECT_THAT(shape.dims(), testing::ElementsAre(2, 4, 5, 3));
  EXPECT_EQ(to_string(shape.replaced(-1, {6, 7})), "2|6,7->4,width=5");
  EXPECT_EQ(to_string(shape.inserted(1, 9)), "2,9|3->4,width=5");
  EXPECT_EQ(to_string(shape.after(2)), "3->width=5");
  EXPECT_REFUSED(shape.position(4), "has no axis 4");
}

TEST_F(Inference, PointwiseBroadcastsRowByRowAlignedRight) {
  const Tensor a = g.input("a", {.batch = {2}, .output = {4, 1}});
  const Tensor b = g.input("b", {.batch = {7, 1}, .input = {3}, .output = {5}});
  EXPECT_EQ(shape_of(a + b), "7,2|3->4,5");
  EXPECT_REFUSED(a + g.input("c", {.batch = {3}}),
                 "the batch axes of 'a' (2) do not match the batch axes of 'c' (3)");
}

TEST_F(Inference, ComposeContractsAndTransposeSwaps) {
  const Tensor a = g.input("a", {.input = {3, 4}, .output = {5}});
  const Tensor b = g.input("b", {.batch = {2}, .input = {6}, .output = {3, 4}});
  EXPECT_EQ(shape_of(matmul(a, b)), "2|6->5");
  EXPECT_EQ(shape_of(transpose(b)), "2|3,4->6");
}

TEST_F(Inference, LabelsSpreadAndMustAgree) {
  const Tensor colours = g.constant({1, 2, 3}, {.output = {"colour"}});
  const Tensor bias = g.param("bias");
  EXPECT_EQ(shape_of(g.constant({1, 2, 3}) + colours + bias), "colour=3");
  EXPECT_EQ(shape_of(bias), "colour=3");
  EXPECT_EQ(evaluate(colours * g.number(2, "colour")), (Floats{2, 4, 6}));
  EXPECT_REFUSED(colours * g.number(2, "width"), "(colour=3) do not match the output axes of '2' (width=1)");
  EXPECT_REFUSED(einsum("i,i->", colours, g.constant({1, 2, 3}, {.output = {"width"}})), "width=3 in 'i'");
}

TEST_F(Inference, ParametersNeedOnlyTheirHiddenSizes) {
  const Tensor x = g.input("x", {.batch = {Graph::size("n")}, .output = {784}});
  const Tensor hidden = relu(matmul(g.param("w1", {.output = {256}}), x) + g.param("b1"));
  EXPECT_EQ(shape_of(matmul(g.param("w2", {.output = {10}}), hidden)), "n|10");
  EXPECT_EQ(shape_of(g.find("w1")), "784->256");
  EXPECT_EQ(shape_of(g.find("b1")), "256");
  EXPECT_EQ(shape_of(g.find("w2")), "256->10");
}

TEST_F(Inference, SizesFlowBackFromLaterUses) {
  const Tensor first = g.param("first");
  const Tensor hidden = matmul(first, g.input("x", {.output = {3}}));
  matmul(g.param("second", {.input = {5}, .output = {2}}), relu(hidden + g.param("bias")));
  const Tensor head = g.param("head");
  matmul(head, hidden) * 2 - g.input("target", {.output = {4}});
  const Tensor table = g.param("table", {.output = {7, inferred}});
  einsum("ij,j->i", table, g.constant({1, 2}));
  EXPECT_EQ(shape_of(first), "3->5");
  EXPECT_EQ(shape_of(g.find("bias")), "5");
  EXPECT_EQ(shape_of(head), "5->4");
  EXPECT_EQ(shape_of(table), "7,2");
}

TEST_F(Inference, AParameterTakesTheLargestShapeOfItsUsesInAnyOrder) {
  const Tensor shared = g.param("shared");
  shared * 2 + g.input("row", {.batch = {8}, .output = {3}});
  (g.input("table", {.output = {2, 1}}) + g.param("other", {.output = {inferred, 3}})) * shared;
  EXPECT_EQ(shape_of(shared), "2,3");
}

TEST_F(Inference, AParameterIsFixedAtTheFirstCompile) {
  const Tensor w = g.param("w");
  g.compile(w + g.constant({1, 2, 3}));
  EXPECT_EQ(shape_of(w + g.constant({{1}, {2}})), "2,3");
  EXPECT_EQ(shape_of(w), "3");
}

TEST_F(Inference, WhatAParameterCannotBeIsRefusedByName) {
  const Tensor x = g.input("x", {.output = {Graph::size("width")}});
  EXPECT_REFUSED(g.compile(matmul(g.param("w"), g.constant({1, 2})) * g.scalar("rate")),
                 "nothing determines the output axes of 'w'");
  EXPECT_REFUSED(g.param("unused").shape(), "nothing determines the output axes of 'unused'");
  EXPECT_REFUSED(g.param("batched", {.batch = {2}}), "cannot have batch axes");
  EXPECT_REFUSED(g.compile(x + g.param("bias")), "its shape width cannot depend on a symbol");
  EXPECT_REFUSED(g.param("negative", {.output = {-2}}), "would have an axis of size -2");
  EXPECT_REFUSED(g.param("x"), "the name 'x' is declared twice");
}

TEST_F(Inference, SymbolsAreComparedOnceTheyAreBound) {
  const Tensor a = g.input("a", {.batch = {Graph::size("n")}});
  const Tensor b = g.input("b", {.batch = {Graph::size("m")}});
  EXPECT_EQ(evaluate(a + b, {{a, Floats{1, 2}}, {b, Floats{3, 4}}}), (Floats{4, 6}));
  EXPECT_REFUSED(evaluate(a + b, {{a, Floats(2)}, {b, Floats(3)}}),
                 "(2) do not match the batch axes of 'b' (3)");
  EXPECT_REFUSED(evaluate(a + b, {{a, Floats(2)}, {b, Floats(1)}}), "the batch axes of 'b' (1) do not match");
}

TEST_F(Inference, AMismatchShowsBothNamesShapesAndLines) {
  const Tensor weight = g.param("fc2.weight", {.input = {256}, .output = {10}});
  const Tensor hidden = relu(g.input("fc1", {.batch = {64}, .output = {128}}));
  EXPECT_EQ(
      refusal_of([&] { matmul(weight, hidden); }),
      text("matmul: the input axes of 'fc2.weight' (256) do not match the output axes of 'relu(fc1)' (128)",
           "\n  'fc2.weight'  256->10  declared at inference_test.cpp:", weight.where().line(),
           "\n  'relu(fc1)'   64|128   built at inference_test.cpp:", weight.where().line() + 1));
  EXPECT_EQ(shape_of(hidden + 1), "64|128");
}

}  // namespace
}  // namespace graft::test
