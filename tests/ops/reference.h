#pragma once

#include <functional>
#include <set>

#include "framework/tensor/check_gradients.h"
#include "framework/tensor/grad.h"
#include "ops/ops.h"
#include "tests/support/fixture.h"

// Runs a function of tensors against the values and gradients that tests/fixtures/gradients.py recorded.
namespace graft::test {

using Tensors = std::vector<Tensor>;
using TensorFunction = std::function<Tensor(const Tensors& x)>;

/// The functions that the fixture has values for.
inline std::set<std::string> recorded_names(const Fixture& fixture) {
  std::set<std::string> names;
  for (const auto& entry : fixture.arrays()) names.insert(entry.first.substr(0, entry.first.find(" @ ")));
  return names;
}

inline std::string gradient_key(const std::string& key, size_t input) {
  return text(key, ": x", input, ".grad");
}

/// One function on one list of input shapes, in a graph of its own.
class Recorded {
 public:
  enum class Sizing : uint8_t { numbers, symbols };

  Recorded(const Fixture& fixture, std::string key, const TensorFunction& function, Sizing sizing,
           GradSpec upstream_grad = GradSpec::prohibit)
      : fixture_(fixture), key_(std::move(key)) {
    while (fixture.arrays().contains(gradient_key(key_, inputs_.size()))) {
      const std::vector<int64_t>& dims = fixture[gradient_key(key_, inputs_.size())].dims;
      Shape shape;
      for (const int64_t dim : dims) {
        shape.output.emplace_back(sizing == Sizing::symbols && dim > 1 ? Graph::size(text('n', dim))
                                                                       : Size(dim));
      }
      inputs_.push_back(bind(text('x', inputs_.size()), shape, dims, GradSpec::require));
    }
    result_ = function(inputs_);
    if (!result_.has_grad()) return;
    loss_ = sum(result_ * bind("upstream", result_.shape(), fixture[key_ + ": value"].dims, upstream_grad));
  }

  void expect_values_on(Backend backend) const {
    SCOPED_TRACE(text("backend ", static_cast<int>(backend)));
    Routine routine = graph_.compile({.backend = backend}, result_, loss_ ? grad_update(loss_) : Code());
    routine.run(bindings_);
    EXPECT_EQ(routine.dims(result_), fixture_[key_ + ": value"].dims);
    EXPECT_TRUE(fixture_[key_ + ": value"].matches(routine.read(result_)));
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::vector<float> none(values_[i].size());
      EXPECT_TRUE(fixture_[gradient_key(key_, i)].matches(loss_ ? routine.read_grad(inputs_[i]) : none))
          << "gradient " << i;
    }
  }

  // Each difference is two runs of the interpreter, so large inputs are left to the recorded gradients.
  void expect_finite_differences() const {
    if (!loss_ || values_[0].size() > 400) return;
    const GradientCheck check = check_gradients(loss_, bindings_, {.max_elements = 12});
    EXPECT_TRUE(check.passed) << check.message;
  }

  /// `grad` gives the recorded gradients, their own gradients match finite differences, and compiled code
  /// agrees with the interpreter on those.
  void expect_second_derivatives() {
    if (!loss_) return;
    const Tensors gradients = grad(loss_, inputs_);
    Tensor total;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const std::vector<int64_t>& dims = fixture_[gradient_key(key_, i)].dims;
      const Tensor along =
          sum(gradients[i] * bind(text("direction", i), inputs_[i].shape(), dims, GradSpec::prohibit));
      total = total ? total + along : along;
    }
    const GradientCheck check = check_gradients(total, bindings_, {.max_elements = 4});
    EXPECT_TRUE(check.passed) << check.message;

    Routine fused = graph_.compile({.keep = gradients}, grad_update(total));
    Routine reference = graph_.compile({.backend = Backend::interpreter}, grad_update(total));
    fused.run(bindings_);
    std::vector<ExpectedArray> compiled;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const ExpectedArray& first = fixture_[gradient_key(key_, i)];
      EXPECT_TRUE(first.matches(fused.read(gradients[i]))) << "gradient " << i;
      compiled.push_back({.dims = first.dims, .samples = fused.read_grad(inputs_[i])});
    }
    reference.run(bindings_);
    for (size_t i = 0; i < inputs_.size(); ++i)
      EXPECT_TRUE(compiled[i].matches(reference.read_grad(inputs_[i]))) << "second derivative " << i;
  }

 private:
  Tensor bind(const std::string& name, const Shape& shape, const std::vector<int64_t>& dims, GradSpec grad) {
    const Tensor input = graph_.input(name, shape, grad);
    values_.push_back(formula(name, product(Sizes(dims.begin(), dims.end())).number()));
    bindings_.emplace_back(input, values_.back(), dims);
    return input;
  }

  const Fixture& fixture_;
  std::string key_;
  Graph graph_{{.checked = true}};
  Tensors inputs_;
  std::vector<std::vector<float>> values_;
  std::vector<Binding> bindings_;
  Tensor result_;
  Tensor loss_;
};

/// On every list of shapes that was recorded: on every backend, with sizes that are symbols, and against
/// finite differences.
inline void expect_as_recorded(const Fixture& fixture, const std::string& name,
                               const TensorFunction& function) {
  int variants = 0;
  for (const auto& entry : fixture.arrays()) {
    if (!entry.first.starts_with(name + " @ ") || !entry.first.ends_with(": value")) continue;
    const std::string key = entry.first.substr(0, entry.first.rfind(':'));
    SCOPED_TRACE(key);
    const Recorded fixed(fixture, key, function, Recorded::Sizing::numbers);
    for (const Backend backend : {Backend::interpreter, Backend::unfused, Backend::fused})
      fixed.expect_values_on(backend);
    fixed.expect_finite_differences();
    SCOPED_TRACE("with symbols");
    Recorded(fixture, key, function, Recorded::Sizing::symbols).expect_values_on(Backend::fused);
    ++variants;
  }
  EXPECT_GT(variants, 0) << "nothing was recorded for " << name;
}

/// On the list of shapes with the fewest elements in its first input, but more than one if there is such a
/// list.
inline void expect_second_derivatives(const Fixture& fixture, const std::string& name,
                                      const TensorFunction& function) {
  std::map<std::pair<bool, int64_t>, std::string> by_size;
  for (const auto& [entry, array] : fixture.arrays()) {
    if (!entry.starts_with(name + " @ ") || !entry.ends_with(": x0.grad")) continue;
    const int64_t elements = product(Sizes(array.dims.begin(), array.dims.end())).number();
    by_size.emplace(std::pair(elements <= 1, elements), entry.substr(0, entry.rfind(':')));
  }
  ASSERT_FALSE(by_size.empty()) << "nothing was recorded for " << name;
  const std::string& key = by_size.begin()->second;
  SCOPED_TRACE(key);
  // With a gradient for the upstream one, even a linear operator has a second derivative to check.
  Recorded(fixture, key, function, Recorded::Sizing::symbols, GradSpec::require).expect_second_derivatives();
}

}  // namespace graft::test
