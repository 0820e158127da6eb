#include "models/train/training_step.h"

#include <algorithm>

#include "optim/unused_scope.h"

namespace graft {

TrainingStep::TrainingStep(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields,
                           const OptimizerSpec& optimizer)
    : graph_(graph),
      inputs_(graph, fields),
      objective_(build_objective(loss, inputs_, Mode::train)),
      optimizer_(objective_.loss, optimizer),
      random_step_(graph.random_step()),
      first_sample_(graph.first_sample()) {
  for (const Tensor& parameter : graph.parameters()) frozen_.emplace_back(parameter, parameter.is_frozen());
  if (has_replicas())
    has_samples_ =
        unused_scope(graph, "share", "has_samples").state("has_samples", {}, {.saved = Saved::never});
}

const GradientAccumulator& TrainingStep::parts() {
  if (!parts_) parts_.emplace(objective_.loss, has_samples_);
  return *parts_;
}

std::optional<Expr> TrainingStep::count() const {
  return objective_.count ? std::optional<Expr>(objective_.count) : std::nullopt;
}

void TrainingStep::follow_freezing() {
  const auto is_as_before = [](const auto& each) { return each.first.is_frozen() == each.second; };
  if (std::ranges::all_of(frozen_, is_as_before)) return;
  optimizer_.update();  // Writing the code declares the state.
  whole_.reset();
  in_parts_.reset();
  for (auto& [parameter, is_frozen] : frozen_) is_frozen = parameter.is_frozen();
}

Routine& TrainingStep::routine(bool accumulates) {
  follow_freezing();
  if (accumulates) {
    if (!in_parts_)
      in_parts_ = {graph_.compile(parts().add(count())),
                   graph_.compile(parts().finish(), optimizer_.update())};
    return in_parts_->add;
  }
  if (!whole_) {
    const Code gradients = has_replicas() ? sequence({parts().add_first(count()), parts().finish()})
                                          : grad_update(objective_.loss);
    whole_ = graph_.compile(gradients, optimizer_.update());
  }
  return *whole_;
}

double TrainingStep::run(Sampler& sampler, int64_t step) {
  Routine& on_batch = routine(sampler.accumulates());
  bool has_run = false;
  const auto take = [&](const Batch& batch, int64_t first) {
    random_step_.integers()[0] = static_cast<int32_t>(step);
    first_sample_.integers()[0] = static_cast<int32_t>(first);
    on_batch.run(inputs_.bind(batch));
    has_run = true;
  };
  if (has_samples_) has_samples_.fill(1);
  sampler.for_each_batch(step, take);
  // A rank without samples must still join the exchange. Its stand-in counts for nothing, and spares models
  // and data sets an empty batch.
  if (!has_run) {
    has_samples_.fill(0);
    take(sampler.load(step), 0);
  }
  if (sampler.accumulates()) in_parts_->finish.run();
  const bool is_in_parts = sampler.accumulates() || has_replicas();
  return objective_.unit * (is_in_parts ? parts_->mean_loss().item() : on_batch.item(objective_.loss));
}

}  // namespace graft
