#include "models/train/training_step.h"

#include <algorithm>

#include "framework/parallel/collectives.h"
#include "framework/tensor/randomness.h"
#include "models/train/announce_batches.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

// Batches have few sizes. And a resumed run gives the same bits only if its first batch is no special case.
CompileOptions with_exact_sizes() { return {.round_sizes = false}; }

}  // namespace

TrainingStep::TrainingStep(const Graph& graph, const LossFunction& loss, const std::vector<Field>& fields,
                           const OptimizerSpec& optimizer)
    : graph_(graph),
      inputs_(graph, fields),
      objective_(build_objective(loss, inputs_, Mode::train)),
      optimizer_(objective_.loss, optimizer),
      random_step_(graph.random_step()),
      first_sample_(graph.first_sample()) {
  for (const Tensor& parameter : graph.parameters()) {
    freezing_.push_back({.parameter = parameter, .was_frozen = parameter.is_frozen()});
  }
  if (has_replicas()) {
    const Scope scope = unused_scope(graph, "share", "has_samples");
    has_samples_ = scope.state("has_samples", {}, {.saved = Saved::never});
  }
}

bool TrainingStep::is_random() const { return draws_random_numbers(objective_.loss); }

const GradientAccumulator& TrainingStep::accumulator() {
  if (!accumulator_) accumulator_.emplace(objective_.loss, has_samples_);
  return *accumulator_;
}

std::optional<Expr> TrainingStep::count() const {
  return objective_.count ? std::optional<Expr>(objective_.count) : std::nullopt;
}

void TrainingStep::follow_freezing() {
  const auto is_as_before = [](const Freezing& each) {
    return each.parameter.is_frozen() == each.was_frozen;
  };
  if (std::ranges::all_of(freezing_, is_as_before)) return;
  optimizer_.update();  // Writing the code declares the state.
  whole_step_.reset();
  accumulation_.reset();
  for (Freezing& each : freezing_) each.was_frozen = each.parameter.is_frozen();
}

Routine& TrainingStep::whole_step() {
  if (whole_step_) return *whole_step_;
  // The accumulator also adds up the ranks' gradients, each weighted by its share of the batch.
  const Code gradients = has_replicas() ? sequence({accumulator().add_first(count()), accumulator().finish()})
                                        : grad_update(objective_.loss);
  whole_step_ = graph_.compile(with_exact_sizes(), gradients, optimizer_.update());
  return *whole_step_;
}

TrainingStep::Accumulation& TrainingStep::accumulation() {
  if (accumulation_) return *accumulation_;
  accumulation_ = {.add = graph_.compile(with_exact_sizes(), accumulator().add(count())),
                   .finish = graph_.compile(accumulator().finish(), optimizer_.update())};
  whole_step_.reset();  // Its plans take memory.
  return *accumulation_;
}

Routine& TrainingStep::routine(bool accumulates) {
  follow_freezing();
  return accumulates ? accumulation().add : whole_step();
}

BatchMemory TrainingStep::prepare(Sampler& sampler) {
  routine(sampler.accumulates()).release_memory();  // So that the data count, if they were loaded since.
  BatchMemory memory = fit_in_memory(
      {.graph = graph_,
       .data = sampler.data(),
       .samples = sampler.largest_share(),
       .inputs = inputs_,
       .routine = [&](bool for_parts) -> Routine& { return routine(for_parts || sampler.accumulates()); },
       .objective = &objective_,
       .purpose = BatchPurpose::train});
  // Whole batches and parts exchange their gradients in different ways, so the ranks must agree.
  sampler.cut_into_parts(std::ranges::min(all_gather(*graph_.options().replicas, memory.samples)));
  return memory;
}

void TrainingStep::announce(Sampler& sampler, int64_t first_step, int64_t end_step) {
  announce_batches(routine(sampler.accumulates()), inputs_, sampler, first_step, end_step);
}

double TrainingStep::run(Sampler& sampler, int64_t step) {
  Routine& on_batch = routine(sampler.accumulates());
  bool took_a_batch = false;
  const auto take = [&](const Batch& batch, int64_t first) {
    random_step_.integers()[0] = static_cast<int32_t>(step);
    first_sample_.integers()[0] = static_cast<int32_t>(first);
    on_batch.run(inputs_.bind(batch));
    took_a_batch = true;
  };
  if (has_samples_) has_samples_.fill(1);
  sampler.for_each_batch(step, take);
  // A rank without samples must still join the exchange. Its stand-in counts for nothing, and spares models
  // and data sets an empty batch.
  if (!took_a_batch) {
    has_samples_.fill(0);
    take(sampler.load(step), 0);
  }
  if (sampler.accumulates()) accumulation_->finish.run();

  const bool is_accumulated = sampler.accumulates() || has_replicas();
  const double loss = is_accumulated ? accumulator_->mean_loss().item() : on_batch.item(objective_.loss);
  return objective_.unit * loss;
}

}  // namespace graft
