// Rows, the inference of parameters' shapes, and the errors for operands that do not fit.

#include "framework/tensor/open_shape.h"
#include "ops/ops.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

class Shapes : public testing::Test {
 protected:
  static std::string of(const Tensor& t) { return to_string(t.shape()); }

  Graph g{{.checked = true}};
  Size n = Graph::size("n");
  Size t = Graph::size("t");
  Tensor image = g.input("image", {.batch = {n}, .output = {4, 8, 6}});
  Tensor tokens = g.labels("tokens", {.batch = {n, t}});
  Tensor states = g.input("states", {.batch = {n, t}, .output = {12}});
};

TEST_F(Shapes, AxesStayInTheirRows) {
  EXPECT_EQ(of(flatten(image)), "n|192");
  EXPECT_EQ(of(reshape(image, {n, 2, inferred})), "n|2,96");
  EXPECT_EQ(of(reshape(states, {inferred, 3, 4})), "n*t|3,4");
  EXPECT_EQ(of(reshape(states, {n, inferred})), "n|12*t");
  EXPECT_EQ(of(reshape(states, {inferred})), "12*n*t");
  EXPECT_EQ(of(swap_axes(unflatten(states, -1, {3, 4}), 1, 2)), "n,3|t,4");
  EXPECT_EQ(of(unsqueeze(tokens, -1)), "n,t|1");
  EXPECT_EQ(of(stack({states, states}, 2)), "n,t,2|12");
  EXPECT_EQ(of(concat({states, states}, 1)), "n,2*t|12");
  EXPECT_EQ(of(pick(states, 1, -1)), "n|12");
  EXPECT_EQ(of(slice(states, 1, {.start = 1})), "n,t-1|12");
  EXPECT_EQ(of(sum(states, {.axes = {1}, .keep_axes = true})), "n,1|12");
  EXPECT_EQ(of(global_avg_pool(max_pool2d(image))), "n|4");
  EXPECT_EQ(of(embedding(g.param("table", {.input = {7}, .output = {50}}), tokens)), "n,t|7");
  EXPECT_EQ(of(cross_entropy(states, tokens, {.reduction = Reduction::none})), "n,t|");
}

TEST_F(Shapes, MovingIntegersLeavesThemIntegers) {
  for (const Tensor& moved : {flatten(tokens), swap_axes(tokens, 0, 1), pick(tokens, 1, 0), flip(tokens, 1),
                              concat({tokens, tokens}), pad(tokens, {{.after = 1}}), argmax(states)}) {
    EXPECT_EQ(moved.type(), ElementType::i32) << moved.name();
  }
}

TEST_F(Shapes, ParametersNeedOnlyTheirHiddenSizes) {
  const Tensor hidden = relu(matmul(g.param("w1", {.output = {5}}), states) + g.param("b1"));
  const Tensor normal = layer_norm(2 * hidden, g.param("scale"), g.param("shift"));
  linear(normal, g.param("w2", {.output = {3}}), g.param("b2"));
  const Tensor features = conv2d(image, g.param("filters", {.input = {inferred, 3, 3}, .output = {10}}),
                                 g.param("offsets"), {.groups = 2});
  linear(group_norm(features, 5, g.param("gains")), g.param("w3", {.output = {2}}), g.param("b3"));
  const std::map<std::string, std::string> expected{
      {"w1", "12->5"},          {"b1", "5"},       {"scale", "5"},
      {"shift", "5"},           {"w2", "5->3"},    {"b2", "3"},
      {"filters", "2,3,3->10"}, {"offsets", "10"}, {"gains", "10"},
      {"w3", "4->2"},           {"b3", "2"}};
  for (const auto& [name, shape] : expected) EXPECT_EQ(of(g.find(name)), shape) << name;
}

TEST_F(Shapes, SuggestedSizesFillOnlyWhatIsOpen) {
  const Tensor weight = g.param("weight", {.input = {inferred, 3}, .output = {inferred}});
  suggest_sizes(weight, {7, 7});
  EXPECT_EQ(to_string(known_shape(weight)), "?,3->?");
  suggest_sizes(weight, {inferred, 2, 9});
  EXPECT_EQ(to_string(known_shape(weight)), "2,3->?");
  suggest_sizes(weight, {5, 9, 9});
  EXPECT_EQ(of(weight), "2,3->5");
}

TEST_F(Shapes, ArithmeticKnowsTheCallersLine) {
  const Tensor& x = states;
  const auto line = Where::current().line();
  for (const Tensor& result : {x + x, x * 2, 1 - x, where(x > 0, 1, 0), relu(x), einsum("ntc->c", x)}) {
    EXPECT_EQ(result.where().line(), line + 1) << result.name();
  }
}

TEST_F(Shapes, AnErrorShowsTheOperatorItsLineAndEveryShape) {
  const Tensor weight = g.param("weight", {.input = {3, 3, 3}, .output = {16}});
  EXPECT_THAT(
      refusal_of([&] { conv2d(image, weight); }),
      testing::MatchesRegex("conv2d \\(shapes_test.cpp:[0-9]+\\): the weight's number of input channels "
                            "is 3, but must be 4\n  'image'  n\\|4,8,6 .*\n  'weight'  3,3,3->16 .*"));
  EXPECT_REFUSED(states + image, "add: the output axes of 'states' (12) do not match");
}

TEST_F(Shapes, OperandsThatDoNotFitAreRefused) {
  const Tensor filters = g.param("filters", {.input = {4, 3, 7}, .output = {6}});
  const Tensor heads = unflatten(states, -1, {3, 4});
  const Tensor five = g.param("five", {.input = Row{}, .output = {5}});
  EXPECT_REFUSED(sum(image, {.axes = {4}}), "'image' has no axis 4");
  EXPECT_REFUSED(mean(image, {.axes = {1, -3}}), "axis -3 is named twice");
  EXPECT_REFUSED(reshape(five, {2, 3}), "the number of elements in 2,3 is 6, but must be 5");
  EXPECT_REFUSED(reshape(image, {inferred, inferred}), "only one size can be inferred");
  EXPECT_REFUSED(flatten(image, 2, 1), "axis 2 comes after axis 1");
  EXPECT_REFUSED(squeeze(image, 1), "the size of axis 1 is 4, but must be 1");
  EXPECT_REFUSED(unsqueeze(image, 5), "the result has no axis 5");
  EXPECT_REFUSED(permute(image, {0, 1, 1, 2}), "must name each axis once");
  EXPECT_REFUSED(broadcast_to(five, {.output = {1}}), "does not broadcast to 1");
  EXPECT_REFUSED(slice(image, 1, {.stop = 5}), "the stop is 5, but must be at most 4");
  EXPECT_REFUSED(slice(image, 1, {.step = 0}), "the step is 0, but must be at least 1");
  EXPECT_REFUSED(pick(image, 1, 4), "the position is 4, but must be at most 3");
  EXPECT_REFUSED(chunk(states, 5), "the axis (12) cannot be split into 5 equal parts");
  EXPECT_REFUSED(concat({}), "it got no tensor");
  EXPECT_REFUSED(concat({image, max_pool2d(image)}), "axis 2 of 'max_pool2d(image)' is 4, but must be 8");
  EXPECT_REFUSED(pad(image, {{.before = -1}}), "must be at least 0");
  EXPECT_REFUSED(embedding(heads, tokens), "must be [count, width]");
  EXPECT_REFUSED(gather(states, 0, states), "'states' must hold integers");
  EXPECT_REFUSED(conv1d(image, filters), "'image' must be [n, channels, length]");
  EXPECT_REFUSED(conv2d(image, filters), "the window's extent is 7, but must be at most 6");
  EXPECT_REFUSED(conv2d(image, filters, {}, {.stride = 0}), "the stride is 0");
  EXPECT_REFUSED(conv2d(image, filters, {}, {.groups = 3}), "the channels (4) cannot be split into 3");
  EXPECT_REFUSED(conv2d(image, filters, five, {.padding = 1}), "'five' (5");
  EXPECT_REFUSED(max_pool2d(image, {.window = {2, 2, 2}}), "the number of values for the window is 3");
  EXPECT_REFUSED(avg_pool2d(image, {.padding = 2}), "the padding is 2, but must be at most 1");
  EXPECT_REFUSED(layer_norm(states, five), "the size of the weight is 5, but must be 12");
  EXPECT_REFUSED(batch_norm(image, {}, {}, {}, Mode::train), "it needs running statistics");
  EXPECT_REFUSED(dropout(states, 1.5, Mode::eval), "the rate is 1.5, but must be from 0 to 1");
  EXPECT_REFUSED(clamp(states, 2, 1), "no number lies between 2 and 1");
  EXPECT_REFUSED(attention(heads, image, image), "the keys' width is 6, but must be 4");
  EXPECT_REFUSED(attention(heads, heads, heads, {.mask = five}), "axis 0 of the mask is 5, but must be 3");
  EXPECT_REFUSED(rope(unflatten(states, -1, {4, 3})), "the width (3) cannot be split into 2");
  EXPECT_REFUSED(cross_entropy(image, tokens), "the labels' axes, and then the classes");
}

TEST_F(Shapes, SizesThatAreSymbolsAreCheckedWhenTheyAreBound) {
  const auto plan = [&](const Tensor& result) {
    return g.compile(result).plan({{"n", 2}, {"t", 3}, {"m", 5}});
  };
  const Tensor labels = g.labels("labels", {.batch = {n, Graph::size("m")}});
  EXPECT_REFUSED(plan(cross_entropy(states, labels)), "axis 1 of the labels is 5, but must be 3");
  EXPECT_REFUSED(plan(slice(states, 1, {.stop = 4})), "the stop is 4, but must be at most 3");
  EXPECT_REFUSED(plan(unflatten(states, 1, {2, inferred})), "the number of elements");
}

}  // namespace
}  // namespace graft::test
