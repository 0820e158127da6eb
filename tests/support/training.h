#pragma once

#include <map>

#include <gmock/gmock.h>

#include "framework/base/error.h"
#include "framework/tensor/graph.h"

namespace graft::test {

/// A test that has a checked graph, and runs once fused and once unfused.
class FusedAndUnfused : public ::testing::TestWithParam<Backend> {
 protected:
  const Graph g{{.seed = 1, .backend = GetParam(), .checked = true}};
};

#define INSTANTIATE_FUSED_AND_UNFUSED(suite)                        \
  INSTANTIATE_TEST_SUITE_P(                                         \
      , suite, ::testing::Values(Backend::fused, Backend::unfused), \
      [](const auto& test) { return test.param == Backend::fused ? "fused" : "unfused"; })

/// The values of the graph's saved tensors, by name.
inline std::map<std::string, std::vector<float>> saved_values(const Graph& graph) {
  std::map<std::string, std::vector<float>> values;
  for (const Tensor& tensor : graph.stored()) {
    if (tensor.saved() != Saved::never) values[tensor.name()] = tensor.read();
  }
  return values;
}

/// Numbers that are spread evenly over (-1, 1) in no simple order.
inline std::vector<float> scattered(size_t count, uint64_t key) {
  std::vector<float> values(count);
  init::uniform(-1, 1)(values, {}, key);
  return values;
}

inline auto all_near(const std::vector<float>& expected, float tolerance = 1e-6F) {
  return ::testing::Pointwise(::testing::FloatNear(tolerance), expected);
}

/// The message of the Error that the action throws.
inline std::string refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace graft::test
