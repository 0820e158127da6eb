#include "framework/ir/printer.h"
#include "framework/tensor/scan.h"
#include "ops/ops.h"
#include "tests/compile/any_machine.h"
#include "tests/compile/oracle.h"

namespace graft::test {
namespace {

// Grows a graph of images and of matrices. Any tensor made so far may be an operand again, so subexpressions
// are shared, and the order of construction has nothing to do with the order of use.
class GraphGrower {
 public:
  GraphGrower(const Graph& g, Dice& dice) : g_(g), dice_(dice) {
    const bool is_large = dice.one_in(8);
    samples_ = is_large ? dice.pick<int64_t>({33, 64, 130}) : dice.between(1, 7);
    matrices_.push_back(param({samples_, is_large ? dice.pick<int64_t>({65, 96}) : dice.between(1, 21)}));
    const int64_t side = is_large ? 4 : dice.between(3, 9);
    images_.push_back(param({samples_, dice.between(1, 5), side, side + dice.below(2)}));
  }

  Tensor loss() {
    for (int64_t count = dice_.between(3, 14); count > 0; --count)
      dice_.one_in(3) ? grow_image() : grow_matrix();
    std::vector<Tensor> terms{to_scalar(matrices_.back()), to_scalar(flatten(images_.back()))};
    for (int64_t count = dice_.below(3); count > 0; --count)
      terms.push_back(to_scalar(dice_.pick(matrices_)));
    dice_.shuffle(terms);
    Tensor total = terms[0];
    for (size_t i = 1; i < terms.size(); ++i) total = total + terms[i];
    return total;
  }

  Tensor any_matrix() { return dice_.pick(matrices_); }

 private:
  Tensor param(const std::vector<int64_t>& dims) { return random_param(g_, plain_shape(dims)); }

  // A tensor that broadcasts against t: an earlier one, a reduction of t, or a new parameter.
  Tensor partner(const Tensor& t, std::vector<Tensor> pool) {
    std::vector<int64_t> dims = t.dims();
    if (dice_.one_in(2)) {
      std::erase_if(pool, [&](const Tensor& each) { return each.dims() != dims; });
      return dice_.pick(pool);
    }
    if (dice_.one_in(3))
      return mean(t, {.axes = {static_cast<int>(dice_.below(std::ssize(dims)))}, .keep_axes = true});
    for (int64_t& dim : dims) dim = dice_.one_in(2) ? 1 : dim;
    return param({dims.begin() + dice_.below(std::ssize(dims)), dims.end()});
  }

  Tensor pointwise(const Tensor& t, const std::vector<Tensor>& pool) {
    const Tensor other = partner(t, pool);
    switch (dice_.below(8)) {
      case 0:
        return t + other;
      case 1:
        return other - t;
      case 2:
        return tanh(t * other);
      case 3:
        return t / (2 + sin(other));
      case 4:
        return relu(t + 0.1);
      case 5:
        return gelu_tanh(t);
      case 6:
        return sigmoid(t) * other;
      default:
        return softplus(t) - erf(other);
    }
  }

  void grow_matrix() {
    const Tensor t = any_matrix();
    const int64_t width = t.dims()[1];
    const int64_t next_width = dice_.pick<int64_t>({width, 3, 16, 37});
    const Tensor weight = param({next_width, width}) / std::sqrt(width);
    const std::vector<std::function<Tensor()>> choices{
        [&] { return pointwise(t, matrices_); },
        [&] { return pointwise(t, matrices_); },
        [&] { return linear(t, weight, param({next_width})); },
        [&] { return einsum("io,ni->no", swap_axes(weight, 0, 1), t); },
        [&] { return softmax(t, static_cast<int>(dice_.below(2))); },
        [&] { return layer_norm(concat({t, param({samples_, 4})}), param({width + 4})); },
        [&] { return slice(concat({t, any_matrix()}), 1, {1, width + 1}); },
        [&] { return reshape(swap_axes(t, 0, 1), Sizes{samples_, width}); },
        [&] { return dropout(t, 0.3, Mode::train); },
        [&] { return linear(looked_up_rows(width), weight); },
        [&] { return recurrence(t); },
        [&] { return flatten(dice_.pick(images_)); }};
    matrices_.push_back(dice_.pick(choices)());
  }

  Tensor integers_below(int64_t bound) {
    std::vector<int32_t> values(static_cast<size_t>(samples_));
    for (int32_t& value : values) value = static_cast<int32_t>(dice_.below(bound));
    return g_.constant(plain_shape({samples_}), values);
  }

  Tensor looked_up_rows(int64_t width) {
    const int64_t entries = dice_.between(1, 7);
    const Tensor table = param({entries, width});
    return embedding(table, integers_below(entries));
  }

  Tensor recurrence(const Tensor& start) {
    const int64_t width = std::min<int64_t>(start.dims()[1], 20);
    const Tensor weight = param({2 * width, width}) / std::sqrt(width);
    const Tensor inputs = param({samples_, dice_.between(1, 5), 2 * width});
    const auto body = [&](const ScanStep& step) {
      const std::vector<Tensor> gates = chunk(linear(step.carries[0], weight) + step.slices[0], 2);
      const Tensor next = sigmoid(gates[0]) * tanh(gates[1]);
      return ScanResult{{next}, {next}};
    };
    const ScanResult result =
        scan({slice(start, 1, {0, width})}, {inputs}, body, {.axis = 1, .reversed = dice_.one_in(2)});
    return dice_.one_in(2) ? result.carries[0] : flatten(result.outputs[0]);
  }

  void grow_image() {
    const Tensor t = dice_.pick(images_);
    const std::vector<int64_t> dims = t.dims();
    const int64_t window = dice_.between(1, std::min<int64_t>({3, dims[2], dims[3]}));
    const int64_t stride = dice_.between(1, 2);
    const int64_t padding = dice_.below(window / 2 + 1);
    const int64_t channels = dice_.pick<int64_t>({1, 3, 8, 17});
    const std::vector<std::function<Tensor()>> choices{
        [&] { return pointwise(t, images_); },
        [&] {
          return conv2d(t, param({channels, dims[1], window, window}) / 4, {},
                        {.stride = stride, .padding = padding});
        },
        [&] {
          const Tensor weight = param({channels, dims[1], 3, 3});
          return tanh(conv2d(t, weight, param({channels}), {.padding = 1}) / 4);
        },
        // Rounding could move the maximum of near ties, which saturated values would be.
        [&] { return max_pool2d(t + param(dims), {.window = window, .stride = stride, .padding = padding}); },
        [&] { return avg_pool2d(t, {.window = window, .stride = stride, .padding = padding}); }};
    images_.push_back(dice_.pick(choices)());
  }

  Tensor to_scalar(const Tensor& matrix) {
    if (dice_.one_in(2)) return sum(matrix * param(matrix.dims())) / samples_;
    return cross_entropy(matrix, integers_below(matrix.dims()[1]));
  }

  const Graph& g_;
  Dice& dice_;
  int64_t samples_;
  std::vector<Tensor> matrices_;
  std::vector<Tensor> images_;
};

TEST(RandomGraphs, CompiledEqualsInterpreterInValuesAndGradients) {
  const auto reached = expect_compiled_equals_interpreter(300, [](const Graph& g, Dice& dice) {
    GraphGrower grower(g, dice);
    const Tensor loss = grower.loss();
    const Tensor probe = grower.any_matrix();
    Outcome outcome{g.compile({.keep = {probe}}, grad_update(loss))};
    outcome.routine.run();
    outcome.results = {outcome.routine.read(loss), outcome.routine.read(probe)};
    for (const Tensor& parameter : g.parameters()) outcome.results.push_back(parameter.read_grad());
    return outcome;
  });
  for (const char* kind :
       {"matmul", "convolution", "convolution to image", "convolution to filter", "fused", "threaded"}) {
    EXPECT_GT(reached.count(kind), 20) << kind;
  }
}

TEST(RandomGraphs, RecomputedEqualsInterpreter) {
  int recomputing = 0;
  for (const uint64_t seed : seeds(40)) {
    const auto build = [&](const Graph& g) {
      Dice dice(seed);
      return grad_update(GraphGrower(g, dice).loss());
    };
    const scheduler::Options options{.machine = machine_with(Dice(seed).pick<int>({1, 2, 3, 7, 16, 64})),
                                     .verify = true,
                                     .bytes_to_save = seed % 4 == 0 ? 1 : scheduler::all_it_can};
    AnyMachine compiled(build);
    const ir::Program program = compiled.program(options);
    if (ir::to_string(program.code, program.nodes).find(".again") == std::string::npos) continue;
    ++recomputing;
    const std::vector<std::vector<float>> wanted = AnyMachine(build).gradients(std::nullopt);
    const std::vector<std::vector<float>> got = compiled.gradients(options);
    for (size_t i = 0; i < wanted.size(); ++i) ASSERT_TRUE(agree(got[i], wanted[i])) << "seed " << seed;
  }
  EXPECT_GT(recomputing, 10);
}

}  // namespace
}  // namespace graft::test
