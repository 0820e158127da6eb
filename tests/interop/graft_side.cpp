// Writes what Graft computes, for the Python side to compare with:
//
//     graft_interop operators FOLDER                    N.onnx for each case, and N.RUN.safetensors
//     graft_interop hard FOLDER                         the same for the hard cases
//     graft_interop state_dict FOLDER                   reads torch and x, and writes graft and y.safetensors
//     graft_interop outputs MODEL DATA CONTEXT FILE     a ready model's outputs y, flat
//     graft_interop texts MODEL DATA FILE COLUMN...     the same for a text encoder
//     graft_interop pixels MODEL PHOTOS FILE            the inputs x that a model folder's steps make of them
//     graft_interop greedy MODEL COUNT ID...            prints the likeliest ids that follow these

#include <algorithm>
#include <iostream>

#include "framework/base/error.h"
#include "framework/io/save.h"
#include "models/data/images/image_config.h"
#include "models/export/onnx.h"
#include "models/families/generator.h"
#include "models/families/model_file.h"
#include "models/layers/norm.h"
#include "models/layers/recurrent.h"
#include "models/train/trained_model.h"
#include "ops/ops.h"
#include "tests/interop/chat_side.h"
#include "tests/interop/embed_side.h"
#include "tests/interop/hard_cases.h"
#include "tests/interop/image_side.h"
#include "tests/interop/tokenizer_side.h"
#include "tests/ops/export_cases.h"
#include "tests/support/batches.h"

namespace graft::test {
namespace {

void add_array(const Graph& file, const std::string& name, const std::vector<int64_t>& dims,
               std::span<const float> values) {
  file.state(name, {.output = Row(dims.begin(), dims.end())}).write(values);
}

// Adds the result "y" to a file that holds the inputs, and saves it.
void run_and_save(const Graph& file, const Tensors& inputs, const Tensor& result, const std::string& path) {
  std::vector<std::vector<int64_t>> dims;
  dims.reserve(inputs.size());
  std::vector<Binding> bindings;
  for (const Tensor& input : inputs) {
    const Tensor stored = file.find(input.name());
    bindings.emplace_back(input, stored.floats(), dims.emplace_back(stored.dims()));
  }
  Routine routine = result.graph().compile(result);
  routine.run(bindings);
  const std::vector<int64_t> sizes = routine.dims(result);
  const Tensor y = file.state("y", {.output = Row(sizes.begin(), sizes.end())}, {.type = result.type()});
  if (result.type() == ElementType::i32) {
    std::ranges::copy(routine.integers(result), y.integers().begin());
  } else {
    y.write(routine.read(result));
  }
  save(file, path);
}

void write_run(const ExportCase& each, const SizeValues& sizes, const std::string& path) {
  const Graph file;
  for (const Tensor& input : each.inputs) {
    add_array(file, input.name(), input.shape().dims(sizes),
              formula(input.name(), input.shape().elements().evaluate(sizes)));
  }
  run_and_save(file, each.inputs, each.result, path);
}

void write_operators(const std::string& folder) {
  int number = 0;
  for_each_export_case([&](const ExportCase& each) {
    const std::string stem = text(folder, '/', ++number);
    export_onnx({{"y", each.result}}, stem + ".onnx",
                {.inputs = each.inputs, .metadata = {{"case", each.name}}});
    write_run(each, each.sizes, stem + ".usual.safetensors");
    for (const auto& [symbol, value] : each.sizes) {
      SizeValues other = each.sizes;
      other[symbol] = 2 * value;
      try {
        write_run(each, other, text(stem, '.', symbol, ".safetensors"));
      } catch (const InternalError&) {
        throw;
      } catch (const Error&) {
        continue;  // The case ties this size to a number.
      }
    }
  });
}

void write_hard_cases(const std::string& folder) {
  int number = 0;
  for (const HardCase& each : hard_cases()) {
    const Graph graph({.backend = Backend::interpreter});
    const Graph file;
    Tensors inputs;
    for (const auto& [dims, values] : each.inputs) {
      const std::string name = text('x', inputs.size());
      inputs.push_back(graph.input(name, {.output = Row(dims.begin(), dims.end())}));
      add_array(file, name, dims, values);
    }
    const Tensor result = each.function(inputs);
    const std::string stem = text(folder, '/', ++number);
    export_onnx({{"y", result}}, stem + ".onnx", {.inputs = inputs, .metadata = {{"case", each.name}}});
    run_and_save(file, inputs, result, stem + ".hard.safetensors");
  }
}

// The model of state_dicts.py.
void pass_state_dict(const std::string& folder) {
  const Graph g;
  const Scope s = g.scope();
  const Tensor x = g.input("x", {.batch = {2}, .output = {5, 3}});
  Tensor h = Lstm(s / "lstm", 4)(BatchNorm(s / "norm")(x, Mode::eval)).outputs;
  const Tensor lengths = g.constant({.batch = {2}}, std::vector<int32_t>{5, 3});
  for (const int64_t layer : {0, 1}) {
    const Gru forwards(s / "deep", 6, {.layer = layer});
    const Gru backwards(s / "deep", 6, {.layer = layer, .reversed = true});
    h = concat({forwards(h, lengths).outputs, backwards(h, lengths).outputs}, -1);
  }
  const Tensor y = Lstm(s / "cell", 2)(h).last;
  load(g, folder + "/torch.safetensors");
  save(g, folder + "/graft.safetensors", {}, {.cells = {"cell"}});

  const Graph file;
  file.state("x", x.shape());
  load(file, folder + "/x.safetensors");
  run_and_save(file, {x}, y, folder + "/y.safetensors");
}

void write_outputs(const std::string& model, const DataOptions& data, const std::string& path) {
  const TrainedModel trained(model);
  std::vector<float> outputs;
  trained.predict(*trained.open(data, Purpose::predict).all, [&](std::span<const float> batch) {
    outputs.insert(outputs.end(), batch.begin(), batch.end());
  });
  const Graph file;
  add_array(file, "y", {std::ssize(outputs)}, outputs);
  save(file, path);
}

void write_pixels(const std::string& model, const std::string& photos, const std::string& path) {
  const Preprocessing steps{.images = image_steps_of(read_folder_texts(model), model)};
  const Data data = open_data({.source = photos, .purpose = Purpose::predict, .preprocessing = steps});
  const Batch all = whole_batch(*data.all);
  const Graph file;
  add_array(file, "x", all["x"].dims, all["x"].floats);
  save(file, path);
}

void print_greedy(const std::string& model, int64_t count, std::span<const std::string> words) {
  std::vector<int32_t> prompt;
  for (const std::string& word : words) prompt.push_back(std::stoi(word));
  const TrainedModel trained(model);
  std::cout << join(Generator(trained.model()).generate(prompt, {.tokens = count, .temperature = 0}), " ");
}

}  // namespace
}  // namespace graft::test

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "operators") {
    graft::test::write_operators(words[1]);
  } else if (words.size() == 5 && words[0] == "tokenizer") {
    graft::test::run_tokenizer_job(words[1], words[2], words[3], words[4]);
  } else if (words.size() == 2 && words[0] == "chats") {
    graft::test::render_chats(words[1]);
  } else if (words.size() >= 3 && words[0] == "images") {
    graft::test::run_image_model(words[1], words[2], std::span(words).subspan(3));
  } else if (words.size() == 6 && words[0] == "time_embedder") {
    graft::test::time_embedder(std::span(words).subspan(1));
  } else if (words.size() == 2 && words[0] == "hard") {
    graft::test::write_hard_cases(words[1]);
  } else if (words.size() == 2 && words[0] == "state_dict") {
    graft::test::pass_state_dict(words[1]);
  } else if (words.size() == 5 && words[0] == "outputs") {
    graft::DataOptions data{.source = words[2]};
    if (words[3] != "0") data.context = std::stoll(words[3]);
    graft::test::write_outputs(words[1], data, words[4]);
  } else if (words.size() > 4 && words[0] == "texts") {
    graft::test::write_outputs(words[1], {.source = words[2], .text = {words.begin() + 4, words.end()}},
                               words[3]);
  } else if (words.size() == 4 && words[0] == "pixels") {
    graft::test::write_pixels(words[1], words[2], words[3]);
  } else if (words.size() > 3 && words[0] == "greedy") {
    graft::test::print_greedy(words[1], std::stoll(words[2]), std::span(words).subspan(3));
  } else {
    throw graft::Error(
        "usage: graft_interop operators|hard|state_dict FOLDER, graft_interop outputs MODEL DATA CONTEXT "
        "FILE, or graft_interop greedy MODEL COUNT ID...");
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
