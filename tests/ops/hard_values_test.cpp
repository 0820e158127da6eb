// Every operator and its gradient on hard values, against the interpreter in f64. The error may be a small
// multiple of PyTorch's in f32 on the same input, which tests/fixtures/hard_values.py has recorded.

#include <algorithm>
#include <array>
#include <limits>
#include <sstream>

#include "framework/tensor/run/bind.h"
#include "tests/ops/cases.h"

namespace graft::test {
namespace {

using X = const Tensors&;
using Doubles = std::vector<double>;

constexpr double times_pytorch = 8;
// PyTorch may be exact by luck, so its error counts as at least so much of the largest wanted value.
constexpr double least_relative_error = std::numeric_limits<float>::epsilon();
// Each term of a sum may have been a denormal, and flushed.
constexpr double least_error = 16 * std::numeric_limits<float>::min();

// An input is centre + spread * formula. The script has the same list.
struct Kind {
  const char* name;
  double centre;
  double spread;
};
constexpr std::array kinds{Kind{"far from 0", 1000, 1}, Kind{"near -1e9", -1e9, 256}, Kind{"tiny", 0, 1e-12},
                           Kind{"wide", 0, 20}, Kind{"equal", 101.3, 0}};

Tensor nan_unless(const Tensor& condition, const Tensor& x) { return x + where(condition, 0, NAN); }

Cases over_nan() {
  const auto first_11 = [](X x, const Row& axes) { return arange(x[0].graph(), {.output = axes}) < 11; };
  return {
      {"attention_over_nan",
       [=](X x) {
         const Tensor is_seen = first_11(x, {19, 1});
         return attention(x[0], nan_unless(is_seen, x[1]), nan_unless(is_seen, x[2]),
                          {.mask = first_11(x, {19})});
       }},
      {"softmax_over_nan",
       [=](X x) {
         const Tensor is_seen = first_11(x, {19});
         return softmax(where(is_seen, nan_unless(is_seen, x[0]), -INFINITY));
       }},
      {"sum_over_nan",
       [=](X x) {
         const Tensor is_seen = first_11(x, {19});
         return sum(where(is_seen, tanh(nan_unless(is_seen, x[0])), 0), {.axes = {-1}});
       }},
      {"cross_entropy_over_nan",
       [](X x) {
         const Tensor labels = x[0].graph().constant({.output = {4}}, std::vector<int32_t>{3, -100, 0, -100});
         return cross_entropy(nan_unless(unsqueeze(labels, 1) >= 0, x[0]), labels, {.smoothing = 0.1});
       }},
  };
}

// From "name @ 3x5 scalar".
std::vector<Shape> shapes_in(const std::string& key) {
  std::vector<Shape> shapes;
  std::istringstream words(key.substr(key.find('@') + 1));
  for (std::string word; words >> word;) {
    Shape& shape = shapes.emplace_back();
    std::istringstream sizes(word == "scalar" ? "" : word);
    for (std::string size; std::getline(sizes, size, 'x');) shape.output.emplace_back(std::stoll(size));
  }
  return shapes;
}

// One function, which gives its value and then each input's gradient.
class Trial {
 public:
  Trial(const TensorFunction& function, const std::vector<Shape>& shapes) {
    for (const Shape& shape : shapes)
      inputs_.push_back(graph_.input(text('x', inputs_.size()), shape, GradSpec::require));
    result_ = function(inputs_);
    code_ = consume_forward_code(result_);
    if (result_.has_grad()) {
      const Shape shape = result_.shape();
      const Tensor upstream = graph_.constant(shape, formula("upstream", shape.elements().number()));
      code_ = sequence({code_, grad_update(sum(result_ * upstream))});
    }
    routine_ = graph_.compile(code_);
  }

  void bind(const Kind& kind) {
    values_.clear();
    bindings_.clear();
    for (const Tensor& input : inputs_) {
      std::vector<float>& values =
          values_.emplace_back(formula(input.name(), input.shape().elements().number()));
      for (float& value : values) value = static_cast<float>(kind.centre + kind.spread * value);
      bindings_.emplace_back(input, values);
    }
  }

  std::vector<std::vector<float>> compiled() {
    routine_->run(bindings_);
    std::vector<std::vector<float>> all{routine_->read(result_)};
    if (!result_.has_grad()) return all;
    for (const Tensor& input : inputs_) all.push_back(routine_->read_grad(input));
    return all;
  }

  std::vector<Doubles> in_f64() const {
    using namespace detail;
    GraphState& state = *Internals::state(graph_);
    const Gathered gathered = gather(state, *Internals::steps(code_), {});
    const Lowered lowered = lower(state, gathered, {});
    auto memory = interpreter_memory(state, lowered, bindings_);
    runtime::interpret(lowered.program, memory, runtime::Arithmetic::f64);
    const auto read = [&](const Tensor& t, Field field) {
      const runtime::Values& values = memory[lowered.nodes.at({Internals::id(t), field})];
      return Doubles(values.begin(), values.end());
    };
    std::vector<Doubles> all{read(result_, Field::value)};
    if (!result_.has_grad()) return all;
    for (const Tensor& input : inputs_) all.push_back(read(input, Field::grad));
    return all;
  }

 private:
  Graph graph_;
  Tensors inputs_;
  Tensor result_;
  Code code_;
  std::optional<Routine> routine_;
  std::vector<std::vector<float>> values_;
  std::vector<Binding> bindings_;
};

// Where f32 cannot hold the wanted value, the result must not be finite either.
testing::AssertionResult is_close(const std::vector<float>& found, const Doubles& wanted,
                                  double pytorch_error) {
  double largest = 0;
  double error = 0;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool fits = std::abs(wanted[i]) <= std::numeric_limits<float>::max();
    if (fits != std::isfinite(found[i]) && std::isfinite(pytorch_error))
      return testing::AssertionFailure() << "element " << i << " is " << found[i] << ", not " << wanted[i];
    if (!fits) continue;
    largest = std::max(largest, std::abs(wanted[i]));
    error = std::max(error, std::abs(found[i] - wanted[i]));
  }
  const double allowed =
      times_pytorch * std::max({pytorch_error, least_relative_error * largest, least_error});
  return testing::AssertionResult(error <= allowed)
         << "the error is " << error << " in values up to " << largest << ", and PyTorch's " << pytorch_error;
}

void expect_accuracy_of_pytorch(const Cases& cases) {
  const Fixture fixture("hard_values.bin");
  std::set<std::string> tried;
  for (const auto& [key, errors] : fixture.arrays()) {
    const auto function = cases.find(key.substr(0, key.find(" @ ")));
    if (function == cases.end()) continue;
    tried.insert(function->first);
    Trial trial(function->second, shapes_in(key));
    for (size_t kind = 0; kind < kinds.size(); ++kind) {
      trial.bind(kinds[kind]);
      const auto found = trial.compiled();
      const auto wanted = trial.in_f64();
      for (size_t part = 0; part < found.size(); ++part) {
        EXPECT_TRUE(is_close(found[part], wanted[part], errors.samples.at(kind * errors.dims[1] + part)))
            << key << ", " << kinds[kind].name << ": " << (part == 0 ? "value" : text("gradient ", part - 1));
      }
    }
  }
  for (const auto& entry : cases)
    EXPECT_TRUE(tried.contains(entry.first)) << "nothing was recorded for " << entry.first;
}

class HardValues : public testing::TestWithParam<std::string> {};

TEST_P(HardValues, CostNoMoreAccuracyThanInPyTorch) {
  expect_accuracy_of_pytorch(operator_cases().at(GetParam()));
}

INSTANTIATE_TEST_SUITE_P(, HardValues,
                         testing::Values("pointwise", "reductions", "movement", "indexing", "resizing",
                                         "products", "images", "norms", "attentions", "losses"),
                         [](const auto& each) { return each.param; });

TEST(MaskedNan, CostsNoAccuracy) { expect_accuracy_of_pytorch(over_nan()); }

}  // namespace
}  // namespace graft::test
