#include "models/train/packing_choice.h"

#include <algorithm>
#include <limits>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "models/data/packed.h"
#include "models/data/text/dense_targets.h"
#include "models/data/text/padded_lengths.h"
#include "models/families/family.h"

namespace graft {
namespace {

// So many stand for a longer run.
constexpr int64_t most_steps_counted = 512;
// The copies around attention add about 1% to SmolLM2's time for a token, and 3% to MiniLM's.
constexpr double cost_of_packed_token = 1.03;

bool has_field(const Dataset& data, const Field& field) {
  return std::ranges::count(data.fields(), field) > 0;
}

bool is_packed(const Dataset& data) { return without_packing(data.fields()) != data.fields(); }

bool can_pack(const Model& model, const Dataset& data) {
  if (!model.settings().family().packs_tokens || data.size() == 0 || data.length_of(0) == 0) return false;
  return !is_packed(data) && has_field(data, sequence_field("x"));
}

/// The sequences in a sample that the model can take packed: none, one, or a text and its match.
std::vector<PackingOptions> sequences_of(const Model& model, const Dataset& data, Mode mode) {
  if (lists_targets(data)) {
    const bool drops = mode == Mode::train && model.settings().dropout > 0;
    return {{.shared_start = drops ? 0 : shared_start_of(data)}};
  }
  std::vector<PackingOptions> texts;
  for (const std::string prefix : {"", "match_"}) {
    if (has_field(data, sequence_field(prefix + "mask", prefix + "length")))
      texts.push_back({.tokens = prefix + "x", .mask = prefix + "mask"});
  }
  return texts;
}

double cost_of_batch(const Batch& batch, const std::vector<PackingOptions>& sequences, bool packs) {
  size_t tokens = 0;
  for (const PackingOptions& each : sequences)
    tokens += batch[packs ? PackingFields(each.tokens).slots : each.tokens].ints.size();
  return static_cast<double>(tokens) * (packs ? cost_of_packed_token : 1);
}

std::vector<int64_t> plan_sizes_of(const Batch& batch) {
  std::vector<int64_t> sizes;
  for (const FieldValues& values : batch.fields())
    sizes.insert(sizes.end(), values.dims.begin(), values.dims.end());
  return sizes;
}

/// Of the first steps and their plans, in the time that a padded token takes.
double cost_of_use(const Dataset& data, const std::vector<PackingOptions>& sequences, const DataUse& use) {
  const bool packs = is_packed(data);
  Sampler sampler(data, use.batches);
  const int64_t steps = std::min(use.steps > 0 ? use.steps : sampler.steps_per_epoch(), most_steps_counted);
  std::set<std::vector<int64_t>> plans;
  double cost = 0;
  for (int64_t step = 0; step < steps; ++step) {
    sampler.for_each_batch(step, [&](const Batch& batch, int64_t /*first*/) {
      cost += cost_of_batch(batch, sequences, packs);
      plans.insert(plan_sizes_of(batch));
    });
  }
  // A routine would drop plans, and make them again and again.
  if (plans.size() > CompileOptions{}.max_plans) return std::numeric_limits<double>::infinity();
  return cost + static_cast<double>(std::ssize(plans) * tokens_for_a_plan);
}

}  // namespace

SharedDataset packed_if_it_pays(const Model& model, SharedDataset data, const DataUse& use) {
  if (!data || !can_pack(model, *data)) return data;
  if (lists_targets(*data)) data = with_dense_targets(std::move(data));
  std::vector<PackingOptions> sequences = sequences_of(model, *data, use.mode);
  if (sequences.empty()) return data;

  SharedDataset best = data;
  double least_cost = cost_of_use(*data, sequences, use);
  for (const int64_t sizes_in_a_doubling : {4, 8, 16, 32}) {
    SharedDataset candidate = data;
    for (PackingOptions& each : sequences) {
      each.sizes_in_a_doubling = sizes_in_a_doubling;
      candidate = packed(candidate, each);
    }
    const double cost = cost_of_use(*candidate, sequences, use);
    if (cost >= least_cost) continue;
    least_cost = cost;
    best = std::move(candidate);
  }
  return best;
}

SharedDataset packed_to_evaluate(const Model& model, SharedDataset data, int64_t batch) {
  const int ranks = model.graph().options().replicas->size();
  return packed_if_it_pays(model, std::move(data),
                           {.batches = {.batch = batch, .ranks = ranks, .any_order = true}});
}

}  // namespace graft
