#include "models/train/head_start.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "models/data/array_dataset.h"
#include "models/data/sample_order.h"
#include "models/data/subset.h"
#include "models/train/features.h"
#include "models/train/sampler.h"
#include "models/train/trainer.h"
#include "ops/ops.h"
#include "optim/sgd.h"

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

/// Each class counts one sample more than it has, so that none is ruled out.
std::vector<float> class_shares(const Dataset& features, int64_t classes) {
  const float one_sample = 1.0F / static_cast<float>(features.size() + classes);
  std::vector<float> shares(classes, one_sample);
  Sampler(features, {}).for_each_batch([&](const Batch& batch) {
    for (const int32_t label : batch["y"].ints) shares.at(label) += one_sample;
  });
  return shares;
}

struct HeadWeights {
  std::vector<float> weight;  ///< [classes, width]
  std::vector<float> bias;
};

/// For the centred and scaled features. It has a graph of its own, so the model's gets no trace of it.
HeadWeights logistic_regression(const Model& model, const Dataset& features, const FeatureSpread& spread) {
  constexpr int64_t steps = 300;
  constexpr int64_t batch = 1024;
  // Of the squared weights, beside the sum of the samples' losses. It keeps separable classes from taking the
  // weights to infinity.
  constexpr double penalty = 0.015;
  // The loss curves at most by about the largest class's share, which bounds the rate that is stable.
  constexpr double rate_at_whole_share = 2.5;
  constexpr double momentum = 0.95;

  // Only the weights are learnt. At the mean of the features, each class is as likely as it is common.
  const int64_t classes = model.settings().outputs;
  std::vector<float> biases = class_shares(features, classes);
  const double rate = rate_at_whole_share / std::ranges::max(biases);
  for (float& bias : biases) bias = std::log(bias * static_cast<float>(classes));

  const GraphOptions& options = model.graph().options();
  const Graph graph(
      {.seed = options.seed, .threads = options.threads, .replicas = local_replicas(1).front()});
  const int64_t width = std::ssize(spread.mean);
  const Tensor mean = graph.constant({.output = {width}}, spread.mean);
  const Tensor bias = graph.constant({.output = {classes}}, biases);
  const Linear layer(graph.scope() / "head", classes,
                     {.inputs = width, .bias = false, .init = init::constant(0)});
  const auto loss = [&](const Inputs& in, Mode /*mode*/) {
    const Tensor logits = layer((in["features"] - mean) / spread.radius) + bias;
    return cross_entropy(logits, in["y"]);
  };
  const Sgd::Options descent{.lr = schedule::cosine(rate, steps),
                             .momentum = momentum,
                             .weight_decay = 2 * penalty / static_cast<double>(features.size())};
  Trainer(graph, loss, descent).fit(features, {.steps = steps, .batch = batch});
  return {.weight = layer.weight().read(), .bias = std::move(biases)};
}

/// Where the features deviate by less than `least_deviation`, the logits shrink in that proportion.
void fit_output_layer(const Model& model, const Dataset& features, double least_deviation = 0) {
  const Linear& head = *model.output_layer();
  const int64_t width = head.weight().dims()[1];
  const FeatureSpread spread = spread_of(features, width);
  HeadWeights fitted = logistic_regression(model, features, spread);

  const double least_radius = least_deviation * std::sqrt(static_cast<double>(width));
  const auto confidence = static_cast<float>(spread.radius / std::max(spread.radius, least_radius));
  for (float& weight : fitted.weight) weight *= confidence;
  for (float& bias : fitted.bias) bias *= confidence;

  // w (x - mean) / radius + b   =>   (w / radius) x + (b - (w / radius) mean)
  for (size_t i = 0; i < fitted.weight.size(); ++i) {
    fitted.weight[i] /= static_cast<float>(spread.radius);
    fitted.bias[i / width] -= fitted.weight[i] * spread.mean[i % width];
  }
  head.weight().write(fitted.weight);
  head.bias().write(fitted.bias);
}

bool is_trained_whole(const Linear& layer) {
  return layer.bias() && !layer.is_transposed() && !layer.weight().is_frozen() && !layer.bias().is_frozen();
}

std::vector<Linear> hidden_layers_of_head(const Model& model) {
  std::vector<Linear> layers = model.linear_layers();
  std::erase_if(layers, [&](const Linear& layer) {
    return !model.is_in_head(layer.weight().name()) || layer.name() == model.output_layer()->name();
  });
  return layers;
}

// A hidden layer, such as BERT's pooler, is random or was trained for something else, and blurs what the
// features tell apart. So it starts as the identity, less their mean.
void pass_centred_features(const Linear& hidden, const Dataset& features) {
  const int64_t width = hidden.weight().dims()[1];
  if (hidden.weight().dims()[0] != width) return;
  std::vector<float> identity(width * width);
  for (int64_t i = 0; i < width; ++i) identity[i * width + i] = 1;
  hidden.weight().write(identity);
  std::vector<float> bias = spread_of(features, width).mean;
  for (float& mean : bias) mean = -mean;
  hidden.bias().write(bias);
}

/// With the same fields as the features.
SharedDataset inputs_of_output_layer(const Model& model, const Dataset& features) {
  Inputs inputs(model.graph(), features.fields());
  const Tensor hidden = model.before_output(inputs["features"], Mode::eval);
  Routine routine = model.graph().compile(hidden);
  Sampler all_at_once(features, {.batch = features.size()});
  const Batch& batch = all_at_once.load(/*step=*/0);
  routine.run(inputs.bind(batch));
  const std::span<const float> values = routine.floats(hidden);
  const int64_t samples = batch.size();
  const Array rows(std::vector(values.begin(), values.end()), {samples, std::ssize(values) / samples});
  return array_dataset(
      {{.name = "features", .values = rows}, {.name = "y", .values = Array(batch["y"].ints, {samples})}});
}

}  // namespace

bool can_fit_head(const Model& model) {
  const Linear* const head = model.output_layer();
  return model.has_trunk() && head != nullptr && is_trained_whole(*head);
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
  const std::vector<Linear> hidden = hidden_layers_of_head(model);
  if (hidden.empty()) return fit_output_layer(model, features);
  if (hidden.size() == 1 && is_trained_whole(hidden[0])) pass_centred_features(hidden[0], features);
  // An untuned RoBERTa's features hardly differ between texts. Weights that blew the differences up would
  // blow up each step's change to the trunk too.
  const double least_deviation = has_frozen_trunk(model) ? 0 : 0.15;
  fit_output_layer(model, *inputs_of_output_layer(model, features), least_deviation);
}

}  // namespace graft
