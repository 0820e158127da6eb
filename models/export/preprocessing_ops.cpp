#include "models/export/preprocessing_ops.h"

#include <functional>
#include <limits>
#include <vector>

#include "framework/tensor/op.h"
#include "models/train/inputs.h"
#include "ops/ops.h"

namespace graft {
namespace {

/// A constant with one value for each item.
template <class Items, class Property>
Tensor constant_of(const Graph& graph, const Items& items, const Property& property) {
  std::vector<float> values;
  for (const auto& item : items) values.push_back(static_cast<float>(std::invoke(property, item)));
  return graph.constant({.output = {values.size()}}, values);
}

Tensor standardised(const Tensor& x, const Scaling& scaling) {
  if (scaling == Scaling{}) return x;
  return (x - scaling.mean) * (1 / scaling.deviation);
}

// With a scaling for each column.
Tensor standardised(const Tensor& x, const std::vector<Scaling>& scalings) {
  const auto factor_of = [](const Scaling& scaling) { return 1 / scaling.deviation; };
  const Tensor factors = constant_of(x.graph(), scalings, factor_of);
  const Tensor means = constant_of(x.graph(), scalings, &Scaling::mean);
  return (x - means) * factors;
}

// How one of the model's inputs follows from a table's cell. A column of three categories gives three
// features. One of numbers gives one, and a second if it flags missing cells.
struct Feature {
  static constexpr int number = -1;
  static constexpr int missing_flag = -2;

  size_t column = 0;
  int meaning = number;  // One of those two, or the category that it stands for.
  Scaling scaling;
  Bounds bounds;
};

std::vector<Feature> features_of(const std::vector<Column>& columns) {
  constexpr double largest = std::numeric_limits<float>::max();
  constexpr Bounds unbounded{.lowest = -largest, .highest = largest};
  std::vector<Feature> features;
  for (size_t i = 0; i < columns.size(); ++i) {
    const Column& column = columns[i];
    for (int category = 0; category < std::ssize(column.categories); ++category) {
      features.push_back({.column = i, .meaning = category});
    }
    if (!column.categories.empty()) continue;
    features.push_back({.column = i,
                        .meaning = Feature::number,
                        .scaling = column.scaling,
                        .bounds = column.bounds.value_or(unbounded)});
    if (column.flags_missing) features.push_back({.column = i, .meaning = Feature::missing_flag});
  }
  return features;
}

// From cells [n, columns] to [n, features].
Tensor encoded_cells(const Tensor& cells, const std::vector<Feature>& features) {
  const Index row = iterate(cells.size(0));
  const Index feature = iterate(features.size());
  const Tensor columns = cast(constant_of(cells.graph(), features, &Feature::column), ElementType::i32);

  const auto of_feature = [&](const auto& property) -> Place {
    return constant_of(cells.graph(), features, property).value()(feature);
  };
  const Place meaning = of_feature(&Feature::meaning);
  const Place mean = of_feature([](const Feature& one) { return one.scaling.mean; });
  const Place deviation = of_feature([](const Feature& one) { return one.scaling.deviation; });
  const Place lowest = of_feature([](const Feature& one) { return one.bounds.lowest; });
  const Place highest = of_feature([](const Feature& one) { return one.bounds.highest; });

  const auto forward = [&](const Slots& s) {
    const Place cell = s.v1(row, lookup(s.v2(feature)));
    const Expr is_present = is_finite(cell);
    const Expr bounded = min(max(cell, lowest), highest);
    const Expr as_number = select(is_present, (bounded - mean) / deviation, 0);
    const Expr as_flag = select(meaning == Feature::missing_flag, 1 - is_present, cell == meaning);
    s.v(row, feature) = select(meaning == Feature::number, as_number, as_flag);
  };
  return make_op({.name = "encode_columns",
                  .operands = {cells, columns},
                  .shape = cells.shape().replaced(1, {features.size()}),
                  .forward = forward});
}

}  // namespace

Tensor preprocessed_input(const Graph& graph, const Preprocessing& data) {
  const Size n = Inputs::samples();
  if (data.task == Task::next_token) return graph.labels("x", {.batch = {n, Graph::size("length")}});
  if (!data.columns.empty()) {
    const Tensor cells = graph.input("x", {.batch = {n}, .output = {data.columns.size()}});
    return encoded_cells(cells, features_of(data.columns));
  }
  const Row sample(data.input_dims.begin(), data.input_dims.end());
  const Tensor x = graph.input("x", {.batch = {n}, .output = sample});
  if (data.feature_scalings.empty()) return standardised(x, data.pixel_scaling);
  return standardised(x, data.feature_scalings);
}

Tensor in_own_units(const Tensor& outputs, const Preprocessing& data) {
  if (data.output_scalings.empty()) return outputs * data.target_scaling.deviation + data.target_scaling.mean;
  const Tensor deviations = constant_of(outputs.graph(), data.output_scalings, &Scaling::deviation);
  const Tensor means = constant_of(outputs.graph(), data.output_scalings, &Scaling::mean);
  return outputs * deviations + means;
}

}  // namespace graft
