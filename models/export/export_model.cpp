#include "models/export/export_model.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <span>
#include <vector>

#include "framework/io/json.h"
#include "framework/io/save.h"
#include "framework/tensor/op.h"
#include "models/data/tables/dates.h"
#include "models/export/onnx.h"
#include "ops/ops.h"

namespace graft {
namespace {

std::unique_ptr<Model> without_adapters(const Model& model) {
  model.merge_adapters();
  ModelSettings settings = model.settings();
  settings.lora_rank = 0;
  std::unique_ptr<Model> plain = make_model(Graph().scope(), settings);
  for (const Tensor& tensor : model_tensors(plain->graph()))
    std::ranges::copy(model.graph().find(tensor.name()).bytes(), tensor.bytes().begin());
  return plain;
}

Tensor scaled(const Tensor& x, const Scaling& scaling) {
  return scaling == Scaling{} ? x : (x - scaling.mean) * (1 / scaling.deviation);
}

/// A constant with one value for each item.
template <class Items, class Property>
Tensor constant_of(const Graph& graph, const Items& items, const Property& property) {
  std::vector<float> values;
  for (const auto& item : items) values.push_back(static_cast<float>(std::invoke(property, item)));
  return graph.constant({.output = {values.size()}}, values);
}

Tensor scaled(const Tensor& x, const std::vector<Scaling>& scalings) {
  const auto factor = [](const Scaling& scaling) { return 1 / scaling.deviation; };
  return (x - constant_of(x.graph(), scalings, &Scaling::mean)) * constant_of(x.graph(), scalings, factor);
}

Tensor in_own_units(const Tensor& outputs, const Preprocessing& data) {
  if (data.output_scalings.empty()) return outputs * data.target_scaling.deviation + data.target_scaling.mean;
  const Tensor deviations = constant_of(outputs.graph(), data.output_scalings, &Scaling::deviation);
  return outputs * deviations + constant_of(outputs.graph(), data.output_scalings, &Scaling::mean);
}

// How one of the model's inputs follows from a table's cell.
struct Feature {
  static constexpr int number = -1;
  static constexpr int missing_flag = -2;

  size_t column;
  int meaning;  // One of those two, or the category that it stands for.
  Scaling scaling;
  Bounds bounds;
};

std::vector<Feature> features_of(const std::vector<Column>& columns) {
  constexpr double largest = std::numeric_limits<float>::max();
  std::vector<Feature> features;
  for (size_t i = 0; i < columns.size(); ++i) {
    for (int category = 0; category < std::ssize(columns[i].categories); ++category)
      features.push_back({i, category});
    if (!columns[i].categories.empty()) continue;
    features.push_back(
        {i, Feature::number, columns[i].scaling, columns[i].bounds.value_or(Bounds{-largest, largest})});
    if (columns[i].flags_missing) features.push_back({i, Feature::missing_flag});
  }
  return features;
}

// From a number or a category's index for each column, or NaN, to what training saw.
Tensor encoded(const Tensor& cells, const std::vector<Feature>& features) {
  const Index row = iterate(cells.size(0));
  const Index feature = iterate(features.size());
  const auto each = [&](const auto& property) { return constant_of(cells.graph(), features, property); };
  const Tensor columns = cast(each(&Feature::column), ElementType::i32);
  const Place meaning = each(&Feature::meaning).value()(feature);
  const Place mean = each([](const Feature& one) { return one.scaling.mean; }).value()(feature);
  const Place deviation = each([](const Feature& one) { return one.scaling.deviation; }).value()(feature);
  const Place lowest = each([](const Feature& one) { return one.bounds.lowest; }).value()(feature);
  const Place highest = each([](const Feature& one) { return one.bounds.highest; }).value()(feature);
  const auto forward = [&](const Slots& s) {
    const Place cell = s.v1(row, lookup(s.v2(feature)));
    const Expr is_present = is_finite(cell);
    const Expr bounded = min(max(cell, lowest), highest);
    s.v(row, feature) =
        select(meaning == Feature::number, select(is_present, (bounded - mean) / deviation, 0),
               select(meaning == Feature::missing_flag, 1 - is_present, cell == meaning));
  };
  return make_op({.name = "encode_columns",
                  .operands = {cells, columns},
                  .shape = cells.shape().replaced(1, {features.size()}),
                  .forward = forward});
}

Tensor model_input(const Graph& graph, const Preprocessing& data) {
  const Size n = Inputs::samples();
  if (data.task == Task::next_token) return graph.labels("x", {.batch = {n, Graph::size("length")}});
  if (!data.columns.empty())
    return encoded(graph.input("x", {.batch = {n}, .output = {data.columns.size()}}),
                   features_of(data.columns));
  const Row sample(data.input_dims.begin(), data.input_dims.end());
  const Tensor x = graph.input("x", {.batch = {n}, .output = sample});
  return data.feature_scalings.empty() ? scaled(x, data.pixel_scaling) : scaled(x, data.feature_scalings);
}

void fold_inputs(std::span<float> weight, std::span<float> bias, const std::vector<Scaling>& scalings) {
  for (size_t output = 0; output < bias.size(); ++output) {
    double shift = bias[output];
    for (size_t input = 0; input < scalings.size(); ++input) {
      float& factor = weight[output * scalings.size() + input];
      factor = static_cast<float>(factor / scalings[input].deviation);
      shift -= factor * scalings[input].mean;
    }
    bias[output] = static_cast<float>(shift);
  }
}

void fold_outputs(std::span<float> weight, std::span<float> bias, const Preprocessing& data) {
  const size_t inputs = weight.size() / bias.size();
  for (size_t output = 0; output < bias.size(); ++output) {
    const Scaling& scaling = data.output_scaling(output);
    for (float& factor : weight.subspan(output * inputs, inputs))
      factor = static_cast<float>(factor * scaling.deviation);
    bias[output] = static_cast<float>(scaling.undo(bias[output]));
  }
}

Settings metadata_of(const Model& model, const Preprocessing& data) {
  Settings metadata = model.settings().to_map();
  const auto list = [&](const std::string& key, const std::vector<std::string>& words) {
    if (!words.empty()) metadata[key] = json_list(words);
  };
  list("class_names", data.class_names);
  list("vocabulary", data.vocabulary);
  std::vector<std::string> names;
  for (const Column& column : data.columns) {
    names.push_back(input_name(column));
    list("categories." + names.back(), column.categories);
  }
  list("columns", names);
  return metadata;
}

}  // namespace

void export_onnx(const TrainedModel& trained, const std::string& path) {
  const Preprocessing& data = trained.preprocessing();
  const std::unique_ptr<Model> model = without_adapters(trained.model());
  OnnxOutput output{"logits", (*model)(model_input(model->graph(), data), Mode::eval)};
  if (data.task == Task::regress) output = {"prediction", in_own_units(output.tensor, data)};
  export_onnx({output}, path, {.metadata = metadata_of(*model, data)});
}

void export_weights(const TrainedModel& trained, const std::string& path) {
  const Preprocessing& data = trained.preprocessing();
  const bool folds_inputs = !data.feature_scalings.empty();
  const bool folds_outputs = data.columns.empty() && data.task == Task::regress;
  if (!folds_inputs && !folds_outputs) return save_merged(trained.model(), path);

  const std::unique_ptr<Model> copy = without_adapters(trained.model());
  // Rows go into a linear layer, and every model that regresses ends in one.
  const std::vector<Tensor> parameters = copy->graph().parameters();
  const std::span<const Tensor> last = std::span(parameters).last(2);
  if (folds_inputs) fold_inputs(parameters[0].floats(), parameters[1].floats(), data.feature_scalings);
  if (folds_outputs) fold_outputs(last[0].floats(), last[1].floats(), data);
  save_merged(*copy, path);
}

}  // namespace graft
