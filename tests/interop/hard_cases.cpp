#include "tests/interop/hard_cases.h"

#include <cmath>
#include <limits>
#include <map>

#include "ops/ops.h"

namespace graft::test {
namespace {

using X = const Tensors&;
using Input = HardCase::Input;
using Functions = std::map<std::string, TensorFunction>;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

Input vector_of(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

std::vector<float> hard_numbers() {
  std::vector<float> numbers{0, not_a_number};
  for (const float size : {1e-30F, 1e-10F, 1e-7F, 1e-4F, 0.3F,  0.999F, 1.0F, 2.0F, 3.0F,  8.2F,
                           8.5F,   8.9F,   15.0F, 20.0F, 80.0F, 200.0F, 1e4F, 3e9F, 1e30F, infinity})
    numbers.insert(numbers.end(), {size, -size});
  return numbers;
}

Functions of_one_number() {
  return {{"abs", [](X x) { return abs(x[0]); }},
          {"neg", [](X x) { return -x[0]; }},
          {"sign", [](X x) { return sign(x[0]); }},
          {"floor", [](X x) { return floor(x[0]); }},
          {"relu", [](X x) { return relu(x[0]); }},
          {"sqrt", [](X x) { return sqrt(x[0]); }},
          {"rsqrt", [](X x) { return rsqrt(x[0]); }},
          {"exp", [](X x) { return exp(x[0]); }},
          {"expm1", [](X x) { return expm1(x[0]); }},
          {"log", [](X x) { return log(x[0]); }},
          {"log1p", [](X x) { return log1p(x[0]); }},
          {"tanh", [](X x) { return tanh(x[0]); }},
          {"tanh within 1", [](X x) { return abs(tanh(x[0])) <= 1; }},
          {"sigmoid", [](X x) { return sigmoid(x[0]); }},
          {"erf", [](X x) { return erf(x[0]); }},
          {"sin", [](X x) { return sin(x[0]); }},
          {"cos", [](X x) { return cos(x[0]); }},
          {"elu", [](X x) { return elu(x[0]); }},
          {"silu", [](X x) { return silu(x[0]); }},
          {"gelu_tanh", [](X x) { return gelu_tanh(x[0]); }},
          {"leaky_relu", [](X x) { return leaky_relu(x[0]); }},
          {"softplus", [](X x) { return softplus(x[0]); }},
          {"log of softplus", [](X x) { return log(softplus(x[0])); }},
          {"clamp", [](X x) { return clamp(relu(x[0]), -1, 6); }},
          {"neutral numbers", [](X x) { return 1 / (0 - (x[0] * 1 + 0)); }},
          {"to integers", [](X x) { return cast(x[0], ElementType::i32); }},
          {"through integers", [](X x) { return cast(cast(x[0], ElementType::i32), ElementType::f32); }}};
}

// Each row of the scores is one query's, for the values 1 and 2.
Tensor attention_with(const Tensor& scores) {
  const Graph graph = scores.graph();
  const Tensor queries = zeros(graph, {.batch = {1, 1, scores.size(0)}, .output = {1}});
  const Tensor values =
      reshape(arange(graph, {.output = {2}}) + 1.0, Shape{.batch = {1, 1, 2}, .output = {1}});
  return attention(queries, values, values, {.bias = scores, .hidden_is_finite = true});
}

Functions of_two_numbers() {
  return {{"add", [](X x) { return x[0] + x[1]; }},
          {"sub", [](X x) { return x[0] - x[1]; }},
          {"mul", [](X x) { return x[0] * x[1]; }},
          {"div", [](X x) { return x[0] / x[1]; }},
          {"pow", [](X x) { return pow(x[0], x[1]); }},
          {"maximum", [](X x) { return maximum(x[0], x[1]); }},
          {"minimum", [](X x) { return minimum(x[0], x[1]); }},
          {"less", [](X x) { return x[0] < x[1]; }},
          {"less_equal", [](X x) { return x[0] <= x[1]; }},
          {"greater", [](X x) { return x[0] > x[1]; }},
          {"greater_equal", [](X x) { return x[0] >= x[1]; }},
          {"equal", [](X x) { return equal(x[0], x[1]); }},
          {"not_equal", [](X x) { return not_equal(x[0], x[1]); }},
          {"where", [](X x) { return where(x[0], x[1], 5); }},
          {"max", [](X x) { return max(stack(x, 1), {.axes = {1}}); }},
          {"min", [](X x) { return min(stack(x, 0), {.axes = {0}}); }},
          {"argmax", [](X x) { return argmax(stack(x, 1), 1); }},
          {"softmax", [](X x) { return softmax(stack(x, 1), 1); }},
          {"softmax down columns", [](X x) { return softmax(stack(x, 0), 0); }},
          {"attention", [](X x) { return attention_with(stack(x, 1)); }}};
}

Functions of_rows_far_from_zero() {
  const auto vector = [](X x, const std::string& name) {
    return x[0].graph().param(name, {.output = {x[0].size(1)}}, init::uniform(4, 5));
  };
  return {{"layer_norm", [](X x) { return layer_norm(x[0], {}, {}) + 4; }},
          {"layer_norm with a bias", [=](X x) { return layer_norm(x[0], {}, vector(x, "bias")); }},
          {"layer_norm of a sum",
           [=](X x) { return layer_norm(x[0] + x[0], vector(x, "weight"), vector(x, "bias")) + 20; }}};
}

Tensor framed(const Tensor& image, int64_t width, double value = 0) {
  return pad(image, {{.axis = 2, .before = width, .after = width}, {.axis = 3, .before = width, .after = 1}},
             value);
}

Functions of_a_negative_image() {
  const auto filter = [](X x) {
    return x[0].graph().param("filter", {.input = {16, 3, 3}, .output = {16}}, init::uniform(0, 1));
  };
  return {{"max_pool of pad", [](X x) { return max_pool2d(framed(x[0], 1)); }},
          {"max_pool of a wide pad", [](X x) { return max_pool2d(framed(x[0], 3)); }},
          {"padded max_pool of pad",
           [](X x) { return max_pool2d(framed(x[0], 1), {.window = 3, .padding = 1}); }},
          {"max_pool of pad with a number", [](X x) { return max_pool2d(framed(x[0], 1, -2)); }},
          {"avg_pool of a wide pad", [](X x) { return avg_pool2d(framed(x[0], 3)); }},
          {"padded avg_pool of pad",
           [](X x) { return avg_pool2d(framed(x[0], 1), {.window = 3, .padding = 1}); }},
          {"conv of pad", [=](X x) { return conv2d(framed(x[0], 2), filter(x), {}, {.padding = 1}); }},
          {"conv of pad with a number", [=](X x) { return conv2d(framed(x[0], 1, -2), filter(x)); }},
          {"max_pool of pad of conv", [=](X x) { return max_pool2d(framed(conv2d(x[0], filter(x)), 1)); }}};
}

// Odd numbers past 2^24, which f32 cannot hold.
Tensor large(X x) { return cast(x[0], ElementType::i32) + 20'000'001; }

Functions of_small_whole_numbers() {
  const auto ids = [](X x) { return cast(abs(x[0]), ElementType::i32); };
  return {
      {"integer arithmetic", [=](X x) { return -large(x) * 3 - abs(floor(large(x))) + sign(large(x)); }},
      {"integer bounds",
       [](X x) { return minimum(relu(large(x)), 20'000'003) + maximum(large(x), 20'000'001); }},
      {"integer equal", [](X x) { return equal(large(x), 20'000'001); }},
      {"integer less", [](X x) { return large(x) < 20'000'001.0; }},
      {"integer where", [](X x) { return where(x[0] * 0.25, large(x), -20'000'001); }},
      {"integer pow", [=](X x) { return pow(ids(x), 15); }},
      {"integer division", [](X x) { return large(x) / 3; }},
      {"integer pad", [](X x) { return pad(large(x), {{.axis = 0, .before = 1, .after = 2}}, 20'000'003); }},
      {"integer sum", [](X x) { return sum(large(x)); }},
      {"integer max", [](X x) { return max(-large(x)); }},
      {"integer cumsum", [](X x) { return cumsum(large(x), 0); }},
      {"integer product", [=](X x) { return einsum("ij,j->i", stack({large(x), -large(x)}, 0), ids(x)); }},
      {"integer scatter", [=](X x) { return scatter_add(large(x), 0, ids(x), large(x)); }},
      {"shifted ids", [=](X x) { return gather(x[0], 0, ids(x) + 1); }}};
}

Functions of_long_columns() {
  return {{"sum", [](X x) { return sum(x[0], {.axes = {0}}); }},
          {"cumsum", [](X x) { return cumsum(x[0], 0); }},
          {"mean", [](X x) { return mean(x[0], {.axes = {0}}); }}};
}

}  // namespace

std::vector<HardCase> hard_cases() {
  std::vector<HardCase> cases;
  const auto add = [&](const Functions& functions, const std::vector<Input>& inputs) {
    for (const auto& [name, function] : functions) cases.push_back({name, function, inputs});
  };
  add(of_one_number(), {vector_of(hard_numbers())});

  std::vector<float> left;
  std::vector<float> right;
  for (const float a : hard_numbers()) {
    for (const float b : hard_numbers()) {
      left.push_back(a);
      right.push_back(b);
    }
  }
  add(of_two_numbers(), {vector_of(left), vector_of(right)});

  constexpr int64_t row = 24;
  Input rows{{5, row}, formula("rows", 5 * row)};
  for (float& value : rows.values) value += 1e4F;
  rows.values[0] = not_a_number;
  rows.values[row] = infinity;
  add(of_rows_far_from_zero(), {rows});

  Input image{{2, 16, 4, 6}, formula("image", 768)};
  for (float& pixel : image.values) pixel = -1 - std::abs(pixel);
  add(of_a_negative_image(), {image});
  add(of_small_whole_numbers(), {vector_of({-3, -1, 0, 1, 2, 3, 3})});
  add(of_long_columns(), {{{160'000, 2}, std::vector<float>(320'000, 0.01375F)}});
  return cases;
}

}  // namespace graft::test
