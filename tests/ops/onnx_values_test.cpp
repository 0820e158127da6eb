// The numbers that an exported graph stands for, worked out node by node in f32. ./run interop has ONNX
// Runtime compute them.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include <onnx/checker.h>

#include "models/export/onnx.h"
#include "ops/ops.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::Contains;
using testing::IsSupersetOf;
using testing::Not;

using FloatsGiven = const std::vector<float>&;
using Function = std::function<Tensor(const Tensor&)>;

constexpr float infinity = std::numeric_limits<float>::infinity();

onnx::GraphProto exported(const Function& function, const Row& sizes) {
  const ScratchFolder folder;
  export_onnx({{"y", function(Graph().input("x", {.output = sizes}))}}, folder / "a.onnx");
  onnx::ModelProto model;
  EXPECT_TRUE(model.ParseFromString(read_file(folder / "a.onnx")));
  return model.graph();
}

std::vector<std::string> nodes_of(const Function& function, const Row& sizes) {
  const onnx::GraphProto graph = exported(function, sizes);
  std::vector<std::string> nodes;
  for (const auto& node : graph.node()) nodes.push_back(node.op_type());
  return nodes;
}

// There is no Sigmoid among them, as runtimes get its small values wrong.
float compute(const std::string& node, FloatsGiven arguments) {
  static const std::map<std::string, float (*)(FloatsGiven)> nodes{
      {"Identity", [](FloatsGiven x) { return x[0]; }},
      {"Neg", [](FloatsGiven x) { return -x[0]; }},
      {"Abs", [](FloatsGiven x) { return std::abs(x[0]); }},
      {"Relu", [](FloatsGiven x) { return std::max(x[0], 0.0F); }},
      {"Exp", [](FloatsGiven x) { return std::exp(x[0]); }},
      {"Erf", [](FloatsGiven x) { return std::erf(x[0]); }},
      {"Log", [](FloatsGiven x) { return std::log(x[0]); }},
      {"Add", [](FloatsGiven x) { return x[0] + x[1]; }},
      {"Sub", [](FloatsGiven x) { return x[0] - x[1]; }},
      {"Mul", [](FloatsGiven x) { return x[0] * x[1]; }},
      {"Div", [](FloatsGiven x) { return x[0] / x[1]; }},
      {"Less", [](FloatsGiven x) { return x[0] < x[1] ? 1.0F : 0.0F; }},
      {"Equal", [](FloatsGiven x) { return x[0] == x[1] ? 1.0F : 0.0F; }},
      {"Where", [](FloatsGiven x) { return x[0] != 0 ? x[1] : x[2]; }}};
  return nodes.at(node)(arguments);
}

float value_at(const onnx::GraphProto& graph, float x) {
  std::map<std::string, float> values{{"x", x}};
  for (const auto& constant : graph.initializer())
    std::memcpy(&values[constant.name()], constant.raw_data().data(), sizeof(float));
  for (const auto& node : graph.node()) {
    std::vector<float> arguments;
    for (const std::string& input : node.input()) arguments.push_back(values.at(input));
    values[node.output(0)] = compute(node.op_type(), arguments);
  }
  return values.at("y");
}

void expect_values(const Function& function, double (*exact)(double), FloatsGiven points) {
  const onnx::GraphProto graph = exported(function, {});
  for (const float x : points)
    EXPECT_FLOAT_EQ(value_at(graph, x), static_cast<float>(exact(x))) << "at " << x;
}

TEST(OnnxValues, TheLogOfASmallSoftplusIsFinite) {
  EXPECT_FLOAT_EQ(value_at(exported([](const Tensor& x) { return log(softplus(x)); }, {}), -20), -20);
}

TEST(OnnxValues, Log1pKeepsSmallValues) {
  expect_values([](const Tensor& x) { return log1p(x); }, [](double x) { return std::log1p(x); },
                {-1, -0.999F, -1e-4F, -1e-10F, 0, 1e-30F, 1e-7F, 0.3F, 1, 3e38F, infinity});
}

TEST(OnnxValues, Expm1KeepsSmallValues) {
  expect_values([](const Tensor& x) { return expm1(x); }, [](double x) { return std::expm1(x); },
                {-infinity, -200, -1, -1e-4F, -1e-10F, 0, 1e-30F, 1e-7F, 0.3F, 88, 100, infinity});
}

TEST(OnnxValues, SigmoidKeepsSmallValues) {
  expect_values([](const Tensor& x) { return sigmoid(x); }, [](double x) { return 1 / (1 + std::exp(-x)); },
                {-infinity, -200, -80, -20, -1, 0, 20, 200, infinity});
}

TEST(OnnxValues, GeluHasTheFormThatRuntimesFuse) {
  const auto function = [](const Tensor& x) { return gelu(x); };
  EXPECT_THAT(nodes_of(function, {3}), testing::ElementsAre("Div", "Erf", "Add", "Mul", "Mul", "Identity"));
  expect_values(function, [](double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; },
                {-200, -0.5F, 0, 1e-30F, 2, 3e38F, infinity});
}

TEST(OnnxValues, PaddingIsNoNodeThatAnOptimizerFoldsIntoAMaxPool) {
  const auto pooled = [](const Tensor& x) {
    return max_pool2d(pad(x, {{.axis = 2, .before = 1, .after = 1}, {.axis = 3, .before = 1, .after = 1}}));
  };
  const std::vector<std::string> nodes = nodes_of(pooled, {1, 1, 4, 4});
  EXPECT_THAT(nodes, IsSupersetOf({"Concat", "MaxPool"}));
  EXPECT_THAT(nodes, Not(Contains("Pad")));
}

TEST(OnnxValues, IntegersNeverPassThroughFloats) {
  const ScratchFolder folder;
  const Graph g;
  const Tensor ids = g.labels("ids", {.batch = {3}});
  export_onnx({{"y", sum(maximum(ids * 2, 20'000'001))}}, folder / "a.onnx");
  onnx::ModelProto model;
  ASSERT_TRUE(model.ParseFromString(read_file(folder / "a.onnx")));
  for (const auto& node : model.graph().node()) EXPECT_NE(node.op_type(), "Cast");
  for (const auto& constant : model.graph().initializer())
    EXPECT_EQ(constant.data_type(), onnx::TensorProto::INT64);
}

TEST(OnnxValues, OnlyALongSumIsWidened) {
  const auto total = [](const Tensor& x) { return sum(x); };
  EXPECT_THAT(nodes_of(total, {160'000}), Contains("Cast"));
  EXPECT_THAT(nodes_of(total, {768}), Not(Contains("Cast")));
}

}  // namespace
}  // namespace graft::test
