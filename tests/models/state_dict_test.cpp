// ./run interop checks the same files against PyTorch itself.

#include <map>
#include <string>
#include <vector>

#include "framework/io/safetensors.h"
#include "graft.h"
#include "tests/support/files.h"
#include "tests/support/training.h"

namespace graft::test {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;
using testing::UnorderedElementsAre;

using Renames = std::map<std::string, std::string>;

class StateDict : public testing::Test {
 protected:
  /// Writes the graph's tensors under other names, and with batch counters.
  void write(const Graph& graph, const Renames& renames,
             const std::vector<std::string>& counters = {}) const {
    const std::vector<int32_t> batches{7};
    std::vector<TensorToSave> tensors;
    for (const Tensor& tensor : model_tensors(graph)) {
      const std::string name = renames.contains(tensor.name()) ? renames.at(tensor.name()) : tensor.name();
      tensors.push_back({{name, tensor.type(), tensor.dims()}, tensor.bytes()});
    }
    for (const std::string& name : counters)
      tensors.push_back({{name, ElementType::i32, {}}, as_bytes(std::span(batches))});
    write_safetensors(path, tensors);
  }

  std::vector<std::string> stored_names() const {
    const Safetensors file(path);
    std::vector<std::string> names;
    for (const TensorInfo& tensor : file.tensors()) names.push_back(tensor.name);
    return names;
  }

  ScratchFolder folder;
  std::string path = folder / "model.safetensors";
  Graph saved{{.seed = 1}};
  Graph loaded{{.seed = 2}};
};

Renames recurrent_names(const std::string& layer, const std::string& module, const std::string& suffix) {
  Renames renames;
  for (const char* name : {".weight_ih", ".weight_hh", ".bias_ih", ".bias_hh"})
    renames[layer + name] = text(module, name, suffix);
  return renames;
}

TEST_F(StateDict, ARecurrentLayerLoadsFromAModuleOrACellBeforeItsFirstUse) {
  const Lstm original(saved.scope() / "rnn", 3, 2);
  for (const char* suffix : {"_l0", ""}) {
    write(saved, recurrent_names("rnn", "rnn", suffix));
    const Graph g;
    const Lstm unused(g.scope() / "rnn", 3);
    load(g, path);
    EXPECT_EQ(saved_values(g), saved_values(saved));
  }
}

TEST_F(StateDict, NumberedLayersLoadFromOneModuleOfSeveralLayers) {
  const ModelSettings settings{.kind = "gru", .outputs = 5, .hidden = {3, 3}, .width = 3};
  make_model(saved.scope(), settings);
  make_model(loaded.scope(), settings);
  Renames renames = recurrent_names("layers.0", "layers", "_l0");
  renames.merge(recurrent_names("layers.1", "layers", "_l1"));
  write(saved, renames);
  load(loaded, path);
  EXPECT_EQ(saved_values(loaded), saved_values(saved));
}

TEST_F(StateDict, ADirectionThatTheModelLacksIsRefused) {
  const Gru forward(saved.scope() / "rnn", 3, 2);
  const Gru backward(saved.scope() / "back", 3, 2);
  Renames renames = recurrent_names("rnn", "rnn", "_l0");
  renames.merge(recurrent_names("back", "rnn", "_l0_reverse"));
  write(saved, renames);
  const Gru alone(loaded.scope() / "rnn", 3, 2);
  EXPECT_REFUSED(load(loaded, path), "only in the file: rnn.weight_ih_l0_reverse");
}

TEST_F(StateDict, LayersAndDirectionsShareAScope) {
  const Scope rnn = saved.scope() / "rnn";
  const Gru first(rnn, 3, {.inputs = 2});
  const Gru back(rnn, 3, {.inputs = 2, .reversed = true});
  const Gru second(rnn, 3, {.inputs = 6, .layer = 1});
  save(saved, path);
  EXPECT_THAT(stored_names(), IsSupersetOf({"rnn.bias_hh_l0", "rnn.bias_hh_l0_reverse", "rnn.bias_hh_l1"}));
}

TEST_F(StateDict, AReversedLayerStartsAtEachSamplesOwnEnd) {
  const Lstm forwards(saved.scope(), 2, {.inputs = 1});
  const Lstm backwards(saved.scope(), 2, {.inputs = 1, .reversed = true});
  for (const auto& [own, reversed] : recurrent_names("", "", "_l0_reverse"))
    saved.find(reversed.substr(1)).write(saved.find(own.substr(1)).read());
  const auto steps = [&](const std::vector<float>& values) {
    return saved.constant({.batch = {1, values.size()}, .output = {1}}, values);
  };
  const std::vector<float> mirrored = evaluate(forwards(steps({2, 1})).outputs);
  const Recurrence result =
      backwards(steps({1, 2, 99}), saved.constant({.batch = {1}}, std::vector<int32_t>{2}));
  EXPECT_THAT(evaluate(result.outputs), all_near({mirrored[2], mirrored[3], mirrored[0], mirrored[1], 0, 0}));
  EXPECT_THAT(evaluate(result.last), all_near({mirrored[2], mirrored[3]}));
}

TEST_F(StateDict, OneStoredTensorFillsOnlyOne) {
  saved.state("weight_ih_l0");
  save(saved, path);
  loaded.state("weight_ih");
  loaded.state("weight_ih_l0");
  EXPECT_REFUSED(load(loaded, path), "missing from the file: weight_ih");
}

TEST_F(StateDict, ABatchNormLoadsWithOrWithoutItsCounter) {
  const BatchNorm original(saved.scope() / "norm", 2);
  const BatchNorm copy(loaded.scope() / "norm", 2);
  for (const bool has_counter : {true, false}) {
    saved.find("norm.running_var").write(scattered(2, has_counter ? 1 : 2));
    write(saved, {}, std::vector<std::string>(has_counter ? 1 : 0, "norm.num_batches_tracked"));
    load(loaded, path);
    EXPECT_EQ(saved_values(loaded), saved_values(saved));
  }
  write(saved, {}, {"other.num_batches_tracked"});
  EXPECT_REFUSED(load(loaded, path), "only in the file: other.num_batches_tracked");
}

TEST_F(StateDict, ASavedFileHasPyTorchsNamesAndLoadsAgain) {
  for (const Graph& graph : {saved, loaded}) {
    const Lstm rnn(graph.scope() / "rnn", 3, 2);
    const BatchNorm norm(graph.scope() / "norm", 3);
  }
  save(saved, path);
  ASSERT_THAT(stored_names(),
              UnorderedElementsAre("rnn.weight_ih_l0", "rnn.weight_hh_l0", "rnn.bias_ih_l0", "rnn.bias_hh_l0",
                                   "norm.weight", "norm.bias", "norm.running_mean", "norm.running_var",
                                   "norm.num_batches_tracked"));
  EXPECT_THAT(Safetensors(path).find("norm.num_batches_tracked")->dims, ElementsAre());
  load(loaded, path);
  EXPECT_EQ(saved_values(loaded), saved_values(saved));
}

TEST_F(StateDict, ACellIsSavedWithoutALayersNumber) {
  const Lstm encoder(saved.scope() / "encoder", 3, 2);
  const Gru decoder(saved.scope() / "decoder", 3, 3);
  save(saved, path, {}, {.cells = {"decoder"}});
  EXPECT_THAT(stored_names(), IsSupersetOf({"encoder.bias_hh_l0", "decoder.bias_hh"}));
  EXPECT_REFUSED(save(saved, path, {}, {.cells = {"coder"}}), "the cell 'coder' is none of");
}

}  // namespace
}  // namespace graft::test
