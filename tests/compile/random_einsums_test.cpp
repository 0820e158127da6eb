#include <map>

#include "framework/tensor/op.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

struct Pattern {
  std::vector<std::string> axes;
  std::vector<int64_t> dims;

  void add(const std::string& axis, int64_t size, Dice& dice) {
    const auto place = dice.below(std::ssize(axes) + 1);
    axes.insert(axes.begin() + place, axis);
    dims.insert(dims.begin() + place, size);
  }
};

// The result and two operands. Each label goes to a random choice of them, at a random place.
std::array<Pattern, 3> random_patterns(Dice& dice) {
  std::array<Pattern, 3> patterns;
  const bool convolves = dice.one_in(3);
  int64_t budget = dice.one_in(8) ? 200000 : 4000;
  for (int64_t axis = convolves ? dice.between(1, 2) : 0; axis > 0; --axis) {
    const int64_t outputs = dice.between(1, 6);
    const int64_t window = dice.between(1, 3);
    const int64_t stride = dice.between(1, 2);
    const int64_t dilation = dice.between(1, 2);
    const int64_t span = stride * (outputs - 1) + dilation * (window - 1) + 1;
    const int64_t padding = span > 2 ? dice.below(2) : 0;
    const char output = static_cast<char>('s' + axis);
    const char kernel = static_cast<char>('w' + axis);
    patterns[0].add(text(output), outputs, dice);
    patterns[1].add(text(stride, '*', output, '+', dilation, '*', kernel, '-', padding),
                    span - 2 * padding + dice.below(stride), dice);
    patterns[2].add(text(kernel), window, dice);
    budget /= outputs * window / 2 + 1;
  }
  // As bits: the result, the first operand, the second. A plain convolution has one label of each of these
  // kinds.
  const std::vector<unsigned> plain{3, 5, 6, 7};
  const bool is_plain = convolves && !dice.one_in(3);
  for (int64_t label = is_plain ? dice.between(3, 4) : dice.between(2, 6); label > 0; --label) {
    const int64_t size =
        std::clamp<int64_t>(dice.pick<int64_t>({1, 2, 3, 5, 8, 17, 40}), 1, std::max<int64_t>(budget, 1));
    budget /= size;
    const std::string name = text(static_cast<char>('a' + label));
    const auto members = is_plain ? plain[label - 1] : dice.pick<unsigned>({3, 3, 5, 5, 6, 6, 7, 2, 4});
    for (size_t member = 0; member < 3; ++member) {
      if ((members >> member & 1U) == 0) continue;
      patterns.at(member).add(name, size, dice);
      if (size < 6 && dice.one_in(14)) patterns.at(member).add(name, size, dice);
    }
  }
  if (dice.one_in(5)) patterns.at(dice.between(1, 2)).add("1", 3, dice);
  return patterns;
}

TEST(RandomEinsums, CompiledEqualsInterpreterInValuesAndGradients) {
  const auto reached = expect_compiled_equals_interpreter(300, [](const Graph& g, Dice& dice) {
    const auto [result, left, right] = random_patterns(dice);
    const Tensor a = random_param(g, plain_shape(left.dims));
    const Tensor b = random_param(g, plain_shape(right.dims));
    const bool sums = dice.one_in(8);
    const Tensor out = make_op(
        {.name = "einsum",
         .operands = {a, b},
         .logic = text(join(left.axes, " "), ',', join(right.axes, " "), "->", join(result.axes, " ")),
         .forward = [&](const Slots& s) { s.v += sums ? s.v1 + s.v2 : s.v1 * s.v2; }});
    const Tensor seed = g.constant(out.shape(), dice.numbers(out.shape().elements().number()));
    Outcome outcome{g.compile(out, zero_grads(out), backprop(out, seed))};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(out), a.read_grad(), b.read_grad()};
    return outcome;
  });
  for (const char* kind :
       {"matmul", "convolution", "convolution to image", "convolution to filter", "fused"}) {
    EXPECT_GT(reached.count(kind), 10) << kind;
  }
}

}  // namespace
}  // namespace graft::test
