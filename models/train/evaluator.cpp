#include <cmath>

#include <graft/models/train/evaluator.h>
#include <graft/models/train/sampler.h>
#include <graft/parallel/collectives.h>

namespace graft {
namespace {

Code forward_code(const Objective& objective) {
  std::vector<Code> parts{objective.loss};
  if (objective.count) parts.emplace_back(objective.count);
  for (const auto& [name, total] : objective.totals) parts.emplace_back(total);
  return sequence(parts);
}

}  // namespace

Evaluator::Evaluator(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields)
    : inputs_(graph, fields),
      objective_(build_objective(loss, inputs_, Mode::eval)),
      routine_(graph.compile(forward_code(objective_))) {}

Evaluator::Evaluator(const Graph& graph, Inputs inputs, Objective objective)
    : inputs_(std::move(inputs)),
      objective_(std::move(objective)),
      routine_(graph.compile(forward_code(objective_))) {}

double Evaluator::take(const Batch& batch) {
  routine_.run(inputs_.bind(batch));
  return objective_.count ? routine_.item(objective_.count) : static_cast<double>(batch.size());
}

bool Evaluator::has_finite_loss(Sampler& sampler, int64_t step) {
  bool is_finite = true;
  sampler.for_each_batch(step, [&](const Batch& batch, int64_t /*first*/) {
    if (take(batch) != 0 && !std::isfinite(routine_.item(objective_.loss))) is_finite = false;
  });
  return is_finite;
}

Scores Evaluator::run(const Dataset& data, int64_t batch) {
  return run(data, batch, *local_replicas(1).front());
}

Scores Evaluator::run(const Dataset& data, int64_t batch, Communicator& ranks) {
  Scores scores{{"loss", 0}};
  for (const auto& [name, total] : objective_.totals) scores[name] = 0;
  count_ = 0;
  Sampler(data, {.batch = batch, .rank = ranks.rank(), .ranks = ranks.size()})
      .for_each_batch([&](const Batch& samples) {
        const double count = take(samples);
        if (count == 0) return;
        count_ += count;
        scores["loss"] += count * routine_.item(objective_.loss) * objective_.unit;
        for (const auto& [name, total] : objective_.totals) scores[name] += routine_.item(total);
      });
  count_ = sum_over_ranks(ranks, count_);
  for (auto& [name, score] : scores) score = count_ == 0 ? NAN : sum_over_ranks(ranks, score) / count_;
  return scores;
}

}  // namespace graft
