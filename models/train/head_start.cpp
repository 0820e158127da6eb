#include "models/train/head_start.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "models/data/sample_order.h"
#include "models/data/subset.h"
#include "models/train/sampler.h"
#include "models/train/trainer.h"
#include "ops/ops.h"
#include "optim/adam.h"

namespace graft {
namespace {

/// Features less `mean`, over `radius`, have a mean square length of 1. One recipe then suits every trunk.
struct FeatureSpread {
  std::vector<float> mean;
  double radius = 1;
};

FeatureSpread spread_of(const Dataset& features, int64_t width) {
  const auto samples = static_cast<double>(features.size());
  std::vector<double> mean(width);
  double mean_square = 0;
  Sampler(features, {}).for_each_batch([&](const Batch& batch) {
    const std::vector<float>& values = batch["features"].floats;
    for (size_t i = 0; i < values.size(); ++i) {
      const double value = values[i];
      mean[i % width] += value / samples;
      mean_square += value * value / samples;
    }
  });
  const double variance = mean_square - std::inner_product(mean.begin(), mean.end(), mean.begin(), 0.0);
  // Samples that are all alike differ only by rounding, which must not be blown up.
  constexpr double least_variance_share = 1e-6;
  const bool they_differ = variance > least_variance_share * mean_square;
  return {.mean = {mean.begin(), mean.end()}, .radius = they_differ ? std::sqrt(variance) : 1};
}

struct HeadWeights {
  std::vector<float> weight;  ///< [classes, width]
  std::vector<float> bias;
};

/// For the centred and scaled features. It has a graph of its own, so the model's gets no trace of it.
HeadWeights logistic_regression(const Model& model, const Dataset& features, const FeatureSpread& spread) {
  constexpr int64_t steps = 200;
  constexpr int64_t batch = 1024;
  constexpr double rate = 0.1;
  // Of the squared weights, beside the sum of the samples' losses. It keeps separable classes from taking the
  // weights to infinity. Accuracy hardly changes from a tenth of this to three times this.
  constexpr double penalty = 0.015;

  const GraphOptions& options = model.graph().options();
  const Graph graph(
      {.seed = options.seed, .threads = options.threads, .replicas = local_replicas(1).front()});
  const int64_t width = std::ssize(spread.mean);
  const Tensor mean = graph.constant({.output = {width}}, spread.mean);
  const Linear layer(graph.scope() / "head", model.settings().outputs,
                     {.inputs = width, .init = init::constant(0)});
  const auto loss = [&](const Inputs& in, Mode /*mode*/) {
    const Tensor logits = layer((in["features"] - mean) / spread.radius);
    const Tensor weights = sum(layer.weight() * layer.weight());
    const Tensor squares = weights + sum(layer.bias() * layer.bias());
    return cross_entropy(logits, in["y"]) + squares * (penalty / static_cast<double>(features.size()));
  };
  Trainer trainer(graph, loss, Adam::Options{.lr = schedule::cosine(rate, steps)});
  trainer.fit(features, {.steps = steps, .batch = batch});
  return {.weight = layer.weight().read(), .bias = layer.bias().read()};
}

}  // namespace

bool can_fit_head(const Model& model) {
  const Linear* const head = model.output_layer();
  if (!model.has_trunk() || head == nullptr || !head->bias() || head->is_transposed()) return false;
  const auto is_trained_in_head = [&](const Tensor& parameter) {
    return model.is_in_head(parameter.name()) && !parameter.is_frozen();
  };
  const auto is_in_head = [&](const Linear& layer) { return model.is_in_head(layer.weight().name()); };
  const bool is_one_layer = std::ranges::count_if(model.linear_layers(), is_in_head) == 1;
  return is_one_layer && is_trained_in_head(head->weight()) && is_trained_in_head(head->bias());
}

SharedDataset samples_for_head(const Model& model, const SharedDataset& samples) {
  constexpr int64_t enough = 1000;
  constexpr int64_t enough_for_each_class = 20;
  const int64_t wanted = std::max(enough, enough_for_each_class * model.settings().outputs);
  if (samples->size() <= wanted) return samples;
  std::vector<int64_t> chosen(wanted);
  SampleOrder{.size = samples->size(), .seed = model.graph().options().seed}.fill(/*epoch=*/0, /*position=*/0,
                                                                                  chosen);
  return std::make_shared<Subset>(samples, std::move(chosen));
}

void fit_head(const Model& model, const Dataset& features) {
  const Linear& head = *model.output_layer();
  const int64_t width = head.weight().dims()[1];
  const FeatureSpread spread = spread_of(features, width);
  HeadWeights fitted = logistic_regression(model, features, spread);

  // w (x - mean) / radius + b   =>   (w / radius) x + (b - (w / radius) mean)
  for (size_t i = 0; i < fitted.weight.size(); ++i) {
    fitted.weight[i] /= static_cast<float>(spread.radius);
    fitted.bias[i / width] -= fitted.weight[i] * spread.mean[i % width];
  }
  head.weight().write(fitted.weight);
  head.bias().write(fitted.bias);
}

}  // namespace graft
