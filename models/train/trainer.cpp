#include "models/train/trainer.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "models/data/packed.h"
#include "models/train/resume.h"
#include "models/train/training_run.h"
#include "optim/detail/fixed_divisor.h"

namespace graft {
namespace {

// What the checkpoints say of the run, and a resumed run must repeat. Its length is left out, so that a
// finished one can be given more steps.
Metadata describe_run(const Graph& graph, const OptimizerSpec& optimizer, const Settings& details,
                      const Dataset& train, const FitOptions& options) {
  Metadata metadata = options.metadata;
  metadata.training.insert({{"optimizer", optimizer.name},
                            {"weight_decay", text(optimizer.weight_decay)},
                            {"clip", text(optimizer.clip)},
                            {"batch", text(options.batch)},
                            {"accumulate", text(options.accumulate)},
                            {"shuffle", options.shuffle ? "on" : "off"},
                            {"seed", text(graph.options().seed)},
                            {precision_setting, std::string(to_string(graph.options().precision))},
                            {"train_samples", text(train.size())},
                            {"valid_samples", text(options.valid ? options.valid.get().size() : 0)}});
  for (const auto& [name, value] : details) metadata.training[optimizer_prefix + name] = value;
  metadata.progress = {.seed = graph.options().seed, .data_fingerprint = metadata.progress.data_fingerprint};
  return metadata;
}

// For adding up several batches. In a loss such as `sum(errors) / 32`, with batches of 32, the divisor is
// taken for the number of samples, so that a shorter last batch counts as it should.
LossFunction for_several_batches(const LossFunction& loss, int64_t batch) {
  return [loss, batch](const Inputs& inputs, Mode mode) {
    Objective objective = build_objective(loss, inputs, mode);
    if (!objective.count) objective.loss = detail::divided_by_samples(objective.loss, batch);
    return objective;
  };
}

void check_options(const Dataset& train, const FitOptions& options) {
  if (options.existing == ExistingRun::resume && options.out.empty())
    throw Error("to resume a run, name its folder");
  if (!options.valid) {
    if (options.patience > 0) throw Error("patience needs a validation set");
    return;
  }
  if (options.valid.get().size() < 1) throw Error("the validation set has no samples");
  if (without_packing(options.valid.get().fields()) != without_packing(train.fields()))
    throw Error("the validation set must have the fields of the training set, of the same types and dims");
}

// A loss that knew nothing of a shared start would run, and lose gradients.
void require_same_packing(const Inputs& built_for, const Dataset& train) {
  const std::vector<Field> unpacked = without_packing(train.fields());
  for (const Field& field : train.fields()) {
    if (!built_for.has(field.name) && std::ranges::count(unpacked, field) == 0)
      throw Error("the training set must be packed as in this trainer's first call of fit");
  }
}

}  // namespace

FitResult Trainer::fit(DatasetRef train, const FitOptions& options) {
  moves_.check("a trainer");
  const Dataset& data = train.get();
  check_options(data, options);
  Communicator& ranks = *graph_.options().replicas;

  const LossFunction joint_loss = for_several_batches(loss_, options.batch);
  if (!step_) step_.emplace(graph_, options.accumulate > 1 ? joint_loss : loss_, data.fields(), optimizer_);
  require_same_packing(step_->inputs(), data);
  const bool evaluates = options.valid || options.final_check == Mode::eval;
  const Dataset& evaluated = options.valid ? options.valid.get() : data;
  if (evaluates && !evaluator_) evaluator_.emplace(graph_, joint_loss, evaluated.fields());
  if (options.valid) evaluator_->check(ranks);

  Metadata metadata = describe_run(graph_, optimizer_, step_->optimizer().settings(), data, options);
  TrainingRun run(graph_, *step_, evaluates ? &*evaluator_ : nullptr, data, options, std::move(metadata));
  try {
    return run.train();
  } catch (...) {
    if (ranks.size() > 1) ranks.abandon();  // Or the others would wait for this one for ever.
    throw;
  }
}

}  // namespace graft
