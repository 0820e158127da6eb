// What can be checked without a runtime. ./run interop compares the numbers with ONNX Runtime's.

#include "models/export/onnx.h"

#include <cstring>

#include <onnx/checker.h>

#include "models/families/model.h"
#include "tests/ops/export_cases.h"
#include "tests/support/files.h"

namespace graft::test {
namespace {

using testing::ElementsAre;

class Onnx : public testing::Test {
 protected:
  // The full check infers every value's type and shape, and compares them with those that are declared.
  onnx::ModelProto exported(const Tensor& result, const OnnxOptions& options = {}) const {
    export_onnx({{"y", result}}, path, options);
    onnx::ModelProto model;
    EXPECT_TRUE(model.ParseFromString(read_file(path)));
    onnx::checker::check_model(model, true);
    return model;
  }

  onnx::GraphProto ready_model(const ModelSettings& settings) const {
    const Graph own;
    const auto model = make_model(own.scope(), settings);
    const Tensor input =
        settings.is_language_model()
            ? own.labels("x", {.batch = {n, Graph::size("length")}})
            : own.input("x", {.batch = {n}, .output = Row(settings.input.begin(), settings.input.end())});
    return exported((*model)(input, Mode::eval)).graph();
  }

  ScratchFolder folder;
  std::string path = folder / "model.onnx";
  Graph g;
  Size n = Graph::size("n");
  Tensor x = g.input("x", {.batch = {n}, .output = {4}});
};

std::vector<std::string> ops_of(const onnx::GraphProto& graph) {
  std::vector<std::string> ops;
  for (const auto& node : graph.node()) {
    if (node.op_type() != "Identity" && node.op_type() != "Reshape") ops.push_back(node.op_type());
  }
  return ops;
}

int64_t count(const onnx::GraphProto& graph, const std::string& op) {
  return std::ranges::count(ops_of(graph), op);
}

// "x[n,4]"
std::string signature(const google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& values) {
  const auto size = [](const auto& dim) {
    return dim.has_dim_param() ? dim.dim_param() : text(dim.dim_value());
  };
  return join(values, " ", [&](const auto& value) {
    return text(value.name(), '[', join(value.type().tensor_type().shape().dim(), ",", size), ']');
  });
}

TEST_F(Onnx, EveryOperatorPassesTheChecker) {
  int cases = 0;
  for_each_export_case([&](const ExportCase& each) {
    EXPECT_NO_THROW(exported(each.result, {.inputs = each.inputs})) << each.name;
    ++cases;
  });
  EXPECT_GT(cases, 400);
}

TEST_F(Onnx, ACnnIsMadeOfTheUsualNodes) {
  const onnx::GraphProto graph = ready_model({.kind = "cnn", .input = {1, 8, 12}, .outputs = 3});
  EXPECT_THAT(ops_of(graph), ElementsAre("Conv", "Add", "Relu", "MaxPool", "Conv", "Add", "Relu", "MaxPool",
                                         "Transpose", "MatMul", "Add", "Relu", "Transpose", "MatMul", "Add"));
  EXPECT_EQ(signature(graph.input()), "x[n,1,8,12]");
  EXPECT_EQ(signature(graph.output()), "y[n,3]");
}

TEST_F(Onnx, AResnetHasOnlyConvolutionsForItsWindows) {
  const onnx::GraphProto graph = ready_model({.kind = "resnet20", .input = {3, 8, 8}, .outputs = 3});
  EXPECT_GE(count(graph, "Conv"), 19);
  EXPECT_EQ(count(graph, "MatMul"), 1);
  EXPECT_EQ(count(graph, "ScatterElements"), 0);
}

TEST_F(Onnx, AGptHasAFreeLength) {
  const onnx::GraphProto graph =
      ready_model({.kind = "gpt", .outputs = 11, .layers = 2, .heads = 2, .width = 8});
  EXPECT_EQ(signature(graph.output()), "y[n,length,11]");
  EXPECT_EQ(count(graph, "MatMul"), 2 * 6 + 1);
  EXPECT_EQ(count(graph, "Softmax"), 2);
  EXPECT_EQ(count(graph, "LayerNormalization"), 2 * 2 + 1);
  EXPECT_EQ(count(graph, "Clip"), 0) << "too long a sequence must fail, and not be padded";
}

TEST_F(Onnx, ARecurrentLayerIsOneLoopThatCarriesOnlyItsState) {
  const onnx::GraphProto graph = ready_model({.kind = "lstm", .outputs = 11, .hidden = {6}, .width = 4});
  ASSERT_EQ(count(graph, "Loop"), 1);
  const auto& body = std::ranges::find(graph.node(), "Loop", &onnx::NodeProto::op_type)->attribute(0).g();
  EXPECT_EQ(body.input_size(), 2 + 2);
  EXPECT_EQ(body.output_size(), 1 + 2 + 1);
  EXPECT_EQ(count(body, "MatMul"), 1);
  EXPECT_EQ(count(body, "Transpose") + count(body, "ScatterElements"), 0);
}

TEST_F(Onnx, JoinsAndImageOperatorsKeepTheirOwnNodes) {
  EXPECT_THAT(ops_of(exported(concat({x, x, x})).graph()), ElementsAre("Concat"));
  const Tensor image = g.input("image", {.batch = {n}, .output = {2, Graph::size("h"), Graph::size("w")}});
  const Tensor filter = g.param("filter", {.input = {3, 3, 3}, .output = {2}});
  const Tensor pooled = avg_pool2d(conv_transpose2d(image, filter, {}, {.stride = 2, .groups = 2}));
  EXPECT_THAT(ops_of(exported(pooled).graph()), ElementsAre("ConvTranspose", "AveragePool"));
}

TEST_F(Onnx, StandardFunctionsLeaveNoneOfTheirArithmetic) {
  const onnx::GraphProto over_samples = exported(softmax(x, 0)).graph();
  ASSERT_THAT(ops_of(over_samples), ElementsAre("Softmax"));
  EXPECT_EQ(over_samples.node(0).attribute(0).i(), 0);

  const Tensor vector = g.param("vector", {.output = {4}});
  EXPECT_THAT(ops_of(exported(layer_norm(x, vector, {})).graph()),
              ElementsAre("ReduceMean", "Sub", "LayerNormalization"));
  EXPECT_EQ(count(exported(layer_norm(x, {}, vector)).graph(), "LayerNormalization"), 0);
}

TEST_F(Onnx, AnOperatorIsNotKnownByItsName) {
  const Tensor own = unary_op("softmax", x, [](const Slots& s) { s.v = exp(s.v1); });
  EXPECT_THAT(ops_of(exported(own).graph()), ElementsAre("Exp"));
}

TEST_F(Onnx, ParametersKeepTheirNamesLayoutsAndValues) {
  const Tensor weight = g.param("fc.weight", {.output = {3}});
  g.param("unused", {.input = {2}, .output = {2}});
  const onnx::ModelProto model = exported(linear(x, weight), {.metadata = {{"task", "a test"}}});
  ASSERT_EQ(model.graph().initializer_size(), 1);
  const onnx::TensorProto& stored = model.graph().initializer(0);
  EXPECT_EQ(stored.name(), "fc.weight");
  EXPECT_THAT(stored.dims(), ElementsAre(3, 4));
  ASSERT_EQ(stored.raw_data().size(), weight.bytes().size());
  EXPECT_EQ(std::memcmp(stored.raw_data().data(), weight.bytes().data(), weight.bytes().size()), 0);
  EXPECT_EQ(model.metadata_props(0).value(), "a test");
}

TEST_F(Onnx, AScalarIsAnInputOnlyIfItIsListed) {
  const Tensor temperature = g.scalar("temperature", 2);
  EXPECT_EQ(signature(exported(x / temperature).graph().input()), "x[n,4]");
  EXPECT_EQ(signature(exported(x / temperature, {.inputs = {temperature, x}}).graph().input()),
            "temperature[] x[n,4]");
  EXPECT_REFUSED(exported(x / temperature, {.inputs = {temperature}}), "not among the inputs");
}

TEST_F(Onnx, AnOperatorThatCannotBeExportedIsNamedWithItsLine) {
  const auto code = [&](const Slots& s) { g.when(g.scalar("on"), [&] { s.v = s.v1; }); };
  const Tensor switched = unary_op("switched", x, code, [](const Slots&) {});
  EXPECT_REFUSED(exported(relu(switched)), text("switched (onnx_test.cpp:", switched.where().line(),
                                                ") cannot be exported to ONNX: it uses `when`"));
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST_F(Onnx, TrainingModeIsRefused) {
  EXPECT_REFUSED(exported(dropout(x, 0.5, Mode::train)), "dropout (onnx_test.cpp:");
  const RunningStatistics running{g.state("mean", {.output = {4}}), g.state("variance", {.output = {4}})};
  EXPECT_REFUSED(exported(batch_norm(x, {}, {}, running, Mode::train)), "updates state");
}

TEST_F(Onnx, RandomNumbersCanBeAllowed) {
  EXPECT_EQ(
      count(exported(x + sample_normal(g, x.shape()), {.allow_random = true}).graph(), "RandomUniformLike"),
      2);
}

TEST_F(Onnx, NamesAndSizesMustBeUnambiguous) {
  EXPECT_REFUSED(export_onnx({{"x", relu(x)}}, path), "a name of its own");
  EXPECT_REFUSED(export_onnx({}, path), "needs an output");
  EXPECT_REFUSED(exported(zeros(g, {.batch = {Graph::size("m")}})), "the size 'm'");
}

TEST_F(Onnx, I64AndBoolsAreExportedWhereTheyAreExact) {
  const Tensor ids = g.input("ids", {.batch = {n}}, ElementType::i64);
  const Tensor table = g.param("table", {.output = {5, 2}});
  EXPECT_THAT(ops_of(exported(embedding(table, remainder(ids * 3, 5))).graph()),
              testing::IsSupersetOf({"Mul", "Mod", "Gather"}));
  EXPECT_THAT(ops_of(exported(floor_divide(ids, 7)).graph()), testing::IsSupersetOf({"Div", "Mod"}));
  EXPECT_THAT(ops_of(exported(any(logical_not(ids))).graph()), testing::Contains("ReduceMax"));

  EXPECT_REFUSED(exported(ids + 5'000'000'001), "has a number outside i32");
  EXPECT_REFUSED(exported(max(ids)), "accumulates i64 other than by adding");
  EXPECT_REFUSED(exported(sum(ids)), "sums i64");
  EXPECT_REFUSED(exported(cast(x, ElementType::i64)), "makes i64 of floats");
  EXPECT_REFUSED(exported(pow(ids, 3)), "raises i64 to a power");
  EXPECT_REFUSED(exported(remainder(x, 2)), "which ONNX does not have for floats");
}

}  // namespace
}  // namespace graft::test
