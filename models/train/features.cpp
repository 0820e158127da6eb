#include "models/train/features.h"

#include <algorithm>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "framework/parallel/collectives.h"
#include "framework/tensor/randomness.h"
#include "models/data/subset.h"
#include "models/train/batched_forward.h"
#include "models/train/inputs.h"

namespace graft {
namespace {

Field features_field(const Model& model, const Dataset& samples) {
  const Tensor features = features_of(model, Inputs(model.graph(), samples.fields()), Mode::eval);
  return {.name = "features", .dims = {features.size(-1).number()}};
}

template <class Value>
void append_to(std::vector<Value>& all, std::span<const Value> more) {
  all.insert(all.end(), more.begin(), more.end());
}

template <class Value>
void copy_row(const std::vector<Value>& all, size_t from, std::span<Value> batch, size_t to, size_t width) {
  std::ranges::copy(std::span(all).subspan(from * width, width), batch.subspan(to * width).begin());
}

}  // namespace

TextInputs text_inputs(const Inputs& in, const std::string& prefix) {
  return {.ids = in[prefix + "x"],
          .mask = in[prefix + "mask"],
          .types = in[prefix + "types"],
          .packing = in.packing(prefix + "x")};
}

Tensor features_of(const Model& model, const Inputs& in, Mode mode) {
  if (!in.has("mask")) return model.features(in["x"], mode);
  return as_text_encoder(model).features(text_inputs(in), mode);
}

bool has_frozen_trunk(const Model& model) {
  const auto is_fixed = [&](const Tensor& parameter) {
    return parameter.is_frozen() || model.is_in_head(parameter.name());
  };
  return model.has_trunk() && std::ranges::all_of(model.graph().parameters(), is_fixed);
}

void freeze_trunk(const Model& model) {
  if (!model.has_trunk()) {
    throw Error(text(option_text("head_only"), " needs a model with a trunk and a head, which ",
                     model.settings().kind, " is not; name the layers to keep with ", option_text("freeze")));
  }
  if (model.settings().outputs == 0) throw Error(text(option_text("head_only"), ": this job trains no head"));
  for (const Tensor& parameter : model.graph().parameters()) {
    if (!model.is_in_head(parameter.name())) parameter.freeze();
  }
}

bool trunk_is_random(const Model& model, const std::vector<Field>& fields) {
  return draws_random_numbers(features_of(model, Inputs(model.graph(), fields), Mode::train));
}

FeatureSet::FeatureSet(const Model& model, SharedDataset samples)
    : model_(&model),
      samples_(std::move(samples)),
      features_(features_field(model, *samples_)),
      target_(Batch(*samples_)["y"].field) {}

void FeatureSet::compute(int64_t batch, const OnProgress& on_progress) {
  Communicator& ranks = *model_->graph().options().replicas;
  std::vector<int64_t> own;
  for (int64_t sample = ranks.rank(); sample < size(); sample += ranks.size()) own.push_back(sample);

  // The other ranks are taken to keep pace.
  int64_t own_done = 0;
  const auto report = [&](int64_t more) {
    own_done += more;
    if (on_progress) on_progress("Computing features", std::min(own_done * ranks.size(), size()), size());
  };
  report(0);

  std::vector<float> values;
  std::vector<int32_t> labels;
  std::vector<float> targets;
  values.reserve(own.size() * features_.dims[0]);
  if (!own.empty()) {
    const Subset share(samples_, own);
    const auto trunk = [&](const Inputs& in) { return features_of(*model_, in, Mode::eval); };
    const auto keep_features = [&](std::span<const float> rows) { append_to(values, rows); };
    const auto keep_targets = [&](const Batch& samples) {
      append_to<int32_t>(labels, samples["y"].ints);
      append_to<float>(targets, samples["y"].floats);
    };
    BatchedForward(*model_, share.fields(), trunk)
        .run(share, keep_features, {.batch = batch, .on_load = keep_targets, .on_computed = report});
  }

  values_ = concatenate_over_ranks(ranks, std::move(values));
  labels_ = concatenate_over_ranks(ranks, std::move(labels));
  targets_ = concatenate_over_ranks(ranks, std::move(targets));
  row_of_.resize(size());
  int64_t row = 0;
  for (const int64_t sample : concatenate_over_ranks(ranks, std::move(own))) row_of_[sample] = row++;
}

void FeatureSet::fill(Batch& batch, std::span<const int64_t> samples, uint64_t /*key*/) const {
  if (row_of_.empty()) throw Error("the features have not been computed");
  const size_t rows = row_of_.size();
  for (size_t to = 0; to < samples.size(); ++to) {
    const size_t from = row_of_[samples[to]];
    copy_row(values_, from, batch.floats("features"), to, values_.size() / rows);
    if (target_.type == ElementType::i32) {
      copy_row(labels_, from, batch.ints("y"), to, labels_.size() / rows);
    } else {
      copy_row(targets_, from, batch.floats("y"), to, targets_.size() / rows);
    }
  }
}

}  // namespace graft
