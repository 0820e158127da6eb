#include "models/train/trainer.h"

#include <chrono>
#include <cmath>
#include <utility>

#include "framework/base/error.h"
#include "framework/parallel/collectives.h"
#include "models/train/common_start.h"
#include "models/train/resume.h"
#include "models/train/run_folder.h"
#include "models/train/sample_checksum.h"
#include "optim/detail/fixed_divisor.h"

namespace graft {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes usual_time_between_saves{1};

// The length of the run is left out, so that a finished one can be given more steps.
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
                            {"train_samples", text(train.size())},
                            {"valid_samples", text(options.valid ? options.valid.get().size() : 0)}});
  for (const auto& [name, value] : details) metadata.training[optimizer_prefix + name] = value;
  metadata.progress = {.seed = graph.options().seed, .data_fingerprint = metadata.progress.data_fingerprint};
  return metadata;
}

/// One call of `fit`. Every rank takes the same decisions from the same figures, and rank 0 has the folder.
class Run {
 public:
  Run(const Graph& graph, TrainingStep& step, std::optional<Evaluator>& evaluator, const Dataset& train,
      const FitOptions& options, Metadata metadata)
      : graph_(graph),
        ranks_(*graph.options().replicas),
        train_(train),
        step_(step),
        evaluator_(evaluator),
        options_(options),
        sampler_(train, {options.batch, options.accumulate, options.shuffle, graph.options().seed,
                         ranks_.rank(), ranks_.size()}),
        steps_(planned_steps(train, options)),
        metadata_(std::move(metadata)) {}

  FitResult train() {
    if (ranks_.size() > 1) require_same_run(graph_, metadata_, options_, steps_);
    if (!options_.out.empty() && ranks_.rank() == 0) open_folder();
    step_.follow_freezing();  // After a resume, whose file has no state for what was frozen until now.
    if (folder_ && !folder_->resumes()) folder_->start(graph_, current_metadata());
    if (ranks_.size() > 1) start_as_first_rank(graph_, state_);
    if (options_.on_start) options_.on_start(state_.steps, steps_);
    bool is_interrupted = false;
    while (!is_over() && !is_interrupted) {
      advance();
      is_interrupted = options_.should_stop && on_any_rank(ranks_, options_.should_stop());
      if (folder_ && (is_over() || is_interrupted || is_save_due())) save();
      count_time();
    }
    if (state_.steps < steps_) state_.ending = is_over() ? Ending::stopped_early : Ending::interrupted;
    if (folder_) folder_->finish(summary_of(state_, ranks_.size()));
    wait_for_all(ranks_);  // Any rank may go on to read the files.
    return state_;
  }

 private:
  void open_folder() {
    folder_.emplace(options_.out, options_.existing);
    if (metadata_.progress.data_fingerprint == 0) {
      describe_samples("train", train_);
      if (options_.valid) describe_samples("valid", options_.valid.get());
    }
    if (folder_->resumes()) {
      state_ = RunState::restore(resume_from(folder_->last_checkpoint(), graph_, metadata_, steps_));
      folder_->rewind(state_.steps);
    }
  }

  void describe_samples(const std::string& name, const Dataset& data) {
    metadata_.training[checksum_prefix + name] = text(sample_checksum(data, options_.batch));
  }

  bool is_over() const {
    return state_.steps == steps_ ||
           (options_.patience > 0 && state_.validations_since_best >= options_.patience);
  }

  void advance() {
    const StepReport report = take_step();
    if (options_.on_step) options_.on_step(report);
    if (folder_ && !report.skipped) folder_->replace_old_run();
    step_.optimizer().check_divergence();

    const auto ends = [&](int64_t period) { return report.step % period == 0 || report.step == steps_; };
    const bool validates =
        options_.valid && ends(options_.valid_every > 0 ? options_.valid_every : sampler_.steps_per_epoch());
    if (validates || ends(options_.log_every)) {
      const int64_t steps = std::exchange(state_.unlogged_steps, 0);
      state_.train_loss =
          steps == 0 ? NAN : std::exchange(state_.unlogged_loss, 0) / static_cast<double>(steps);
      if (validates) validate(report);
      if (folder_) log(report, validates ? state_.valid : Scores{});
    }
    // Before the last save, so that the run neither counts as finished nor leaves these weights as its best.
    if (is_over() && !ends_with_finite_loss()) {
      throw Error(text("training has diverged: the ", options_.valid ? "validation " : "",
                       "loss after the last step, ", report.step,
                       ", is not finite; lower the learning rate, or clip the gradients"));
    }
  }

  // Without validation, a step that was fit to train on tells a bad model from bad data.
  bool ends_with_finite_loss() {
    if (options_.valid) return std::isfinite(state_.valid.at("loss"));
    const int64_t last_taken = state_.steps - 1 - step_.optimizer().status().skipped_in_a_row.integers()[0];
    if (last_taken < 0) return true;
    const double random_step = graph_.random_step().item();
    const bool is_finite = options_.final_check == Mode::eval
                               ? evaluator_->has_finite_loss(sampler_, last_taken, ranks_)
                               : step_.evaluator().has_finite_loss(sampler_, last_taken, ranks_);
    graph_.random_step().fill(random_step);
    return is_finite;
  }

  StepReport take_step() {
    const int64_t step = state_.steps++;
    const double loss = step_.run(sampler_, step);
    const Optimizer::Status& status = step_.optimizer().status();
    const bool skipped = status.skipped_in_a_row.item() > 0;
    if (skipped) {
      ++state_.skipped_steps;
    } else {
      ++state_.unlogged_steps;
      state_.unlogged_loss += loss;
    }
    return {step + 1,         steps_, sampler_.epoch(step) + 1, sampler_.samples(step), loss,
            status.lr.item(), skipped};
  }

  void validate(const StepReport& report) {
    state_.valid = evaluator_->run(options_.valid.get(), options_.batch, ranks_);
    ++state_.validations_since_best;
    const double loss = state_.valid.at("loss");
    if (std::isfinite(loss) && (state_.best.empty() || loss < state_.best.at("loss"))) {
      state_.best = state_.valid;
      state_.best_step = report.step;
      state_.validations_since_best = 0;
      if (folder_) folder_->save_best(graph_, current_metadata());
    }
    if (options_.on_validation) options_.on_validation(report, state_.valid);
  }

  void log(const StepReport& report, const Scores& scores) {
    JsonObject line{{"epoch", report.epoch}, {"loss", state_.train_loss}, {"lr", report.lr}};
    add_scores(line, "valid_", scores);
    if (state_.skipped_steps > 0) line.emplace_back("skipped_steps", state_.skipped_steps);
    folder_->log(report.step, std::move(line));
  }

  bool is_save_due() const {
    if (options_.save_every > 0) return state_.steps % options_.save_every == 0;
    return counted_until_ - last_save_ >= usual_time_between_saves;
  }

  // last.ckpt comes after all else that a step writes, so a resumed run writes again whatever a kill cut off.
  void save() {
    if (is_over() && state_.best.empty()) folder_->save_best(graph_, current_metadata());
    folder_->save_last(graph_, current_metadata());
    last_save_ = Clock::now();
  }

  const Metadata& current_metadata() {
    count_time();
    state_.store(metadata_.progress);
    metadata_.progress.epoch = sampler_.epoch(state_.steps);
    metadata_.progress.position = sampler_.position(state_.steps);
    return metadata_;
  }

  void count_time() {
    const Clock::time_point before = std::exchange(counted_until_, Clock::now());
    state_.seconds += std::chrono::duration<double>(counted_until_ - before).count();
  }

  const Graph& graph_;
  Communicator& ranks_;
  const Dataset& train_;
  TrainingStep& step_;
  std::optional<Evaluator>& evaluator_;
  const FitOptions& options_;
  Sampler sampler_;
  int64_t steps_;
  Metadata metadata_;
  RunState state_;
  std::optional<RunFolder> folder_;
  Clock::time_point counted_until_ = Clock::now();
  Clock::time_point last_save_ = counted_until_;
};

// `sum(errors) / 32` is meant as the mean of a batch of 32.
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
  if (options.valid.get().fields() != train.fields())
    throw Error("the validation set must have the fields of the training set, of the same types and dims");
}

}  // namespace

FitResult Trainer::fit(DatasetRef train, const FitOptions& options) {
  moves_.check("a trainer");
  const Dataset& data = train.get();
  check_options(data, options);
  const LossFunction joint_loss = for_several_batches(loss_, options.batch);
  if (!step_) step_.emplace(graph_, options.accumulate > 1 ? joint_loss : loss_, data.fields(), optimizer_);
  if (!evaluator_ && (options.valid || options.final_check == Mode::eval))
    evaluator_.emplace(graph_, joint_loss, data.fields());
  if (options.valid) evaluator_->check(*graph_.options().replicas);
  Run run(graph_, *step_, evaluator_, data, options,
          describe_run(graph_, optimizer_, step_->optimizer().settings(), data, options));
  try {
    return run.train();
  } catch (...) {
    if (Communicator& ranks = *graph_.options().replicas; ranks.size() > 1) ranks.abandon();
    throw;
  }
}

}  // namespace graft
