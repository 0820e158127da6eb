#pragma once

#include <array>
#include <limits>

#include "framework/tensor/check_gradients.h"
#include "framework/tensor/op.h"
#include "tests/support/files.h"

namespace graft::test {

using Floats = std::vector<float>;
using Integers = std::vector<int32_t>;
using Longs = std::vector<int64_t>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

inline auto are_near(const Floats& wanted) { return testing::Pointwise(testing::FloatNear(1e-5F), wanted); }

/// A checked graph, and short ways to fill it.
class WithGraph : public testing::Test {
 protected:
  explicit WithGraph(Backend backend = Backend::fused)
      : g({.seed = 1, .backend = backend, .checked = true}) {}

  Tensor state(const std::string& name, const Literal& literal, Where where = Where::current()) const {
    return g.state(name, literal_shape(literal), {.init = init::values(literal.values)}, where);
  }
  Tensor param(const std::string& name, const Literal& literal, Where where = Where::current()) const {
    return g.param(name, OpenShape::exactly(literal_shape(literal)), init::values(literal.values), where);
  }
  Tensor random_param(const std::string& name, const Shape& shape) const {
    return g.param(name, OpenShape::exactly(shape), init::uniform(-1, 1));
  }

  /// Compiles the statements that the body writes, and runs them once.
  void run(const std::function<void()>& body, Bindings bindings = {}) const {
    g.compile(g.code("test", body)).run(bindings);
  }

  Graph g;

 private:
  static Shape literal_shape(const Literal& literal) {
    return {.output = {literal.dims.begin(), literal.dims.end()}};
  }
};

class OnEachBackend : public WithGraph, public testing::WithParamInterface<Backend> {
 protected:
  OnEachBackend() : WithGraph(GetParam()) {}
};

inline std::string backend_name(const testing::TestParamInfo<Backend>& info) {
  return std::array{"fused", "unfused", "interpreter"}.at(static_cast<size_t>(info.param));
}

inline testing::AssertionResult gradients_are_right(const Tensor& output, Bindings bindings = {}) {
  const GradientCheck check = check_gradients(output, bindings);
  return testing::AssertionResult(check.passed) << check.message;
}

}  // namespace graft::test

#define INSTANTIATE_ON_EACH_BACKEND(Suite)                                                                   \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Backend::fused, Backend::unfused, Backend::interpreter), \
                           ::graft::test::backend_name)

/// Declares a suite whose TEST_Ps run on all three backends.
#define SUITE_ON_EACH_BACKEND(Suite)          \
  using Suite = ::graft::test::OnEachBackend; \
  INSTANTIATE_ON_EACH_BACKEND(Suite)
