#include "models/train/training_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "framework/base/error.h"
#include "framework/parallel/collectives.h"
#include "models/train/common_start.h"
#include "models/train/memory_check.h"
#include "models/train/resume.h"
#include "models/train/sample_checksum.h"

namespace graft {
namespace {

constexpr std::chrono::minutes usual_time_between_saves{1};
// Where a save takes long, they are so many times that apart, and so cost a third of a percent of the run.
constexpr int training_for_each_save = 300;

}  // namespace

TrainingRun::TrainingRun(const Graph& graph, TrainingStep& step, Evaluator* evaluator, const Dataset& train,
                         const FitOptions& options, Metadata metadata)
    : graph_(graph),
      ranks_(*graph.options().replicas),
      train_(train),
      step_(step),
      evaluator_(evaluator),
      options_(options),
      sampler_(new_sampler()),
      planned_steps_(planned_steps(train, options)),
      metadata_(std::move(metadata)) {}

Sampler TrainingRun::new_sampler() const {
  return {train_,
          {.batch = options_.batch,
           .accumulate = options_.accumulate,
           .shuffle = options_.shuffle,
           .seed = graph_.options().seed,
           .rank = ranks_.rank(),
           .ranks = ranks_.size(),
           .pool = pool_,
           .pads_as_whole_step = step_.is_random()}};
}

FitResult TrainingRun::train() {
  start();
  bool is_interrupted = false;
  while (!is_over() && !is_interrupted) {
    advance();
    is_interrupted = options_.should_stop && on_any_rank(ranks_, options_.should_stop());
    if (folder_ && (is_over() || is_interrupted || is_save_due())) save();
    count_time();
  }
  finish();
  return state_;
}

// The start and the end

void TrainingRun::start() {
  if (ranks_.size() > 1) require_same_run(graph_, metadata_, options_, planned_steps_);
  if (!options_.out.empty() && ranks_.rank() == 0) open_folder();
  broadcast(ranks_, pool_);
  if (pool_ != LengthGroups::usual_pool) sampler_ = new_sampler();
  // Only now, since a resumed checkpoint has no optimizer state for what was frozen when it was saved.
  step_.follow_freezing();
  if (!on_any_rank(ranks_, is_over())) check_memory();
  if (options_.prepare) options_.prepare(on_any_rank(ranks_, folder_ && folder_->resumes()));
  if (folder_ && !folder_->resumes()) {
    const Clock::time_point begun = Clock::now();
    folder_->start(graph_, current_metadata());
    note_save(begun);
  }
  if (ranks_.size() > 1) start_as_first_rank(graph_, state_);
  if (!is_over()) step_.announce(sampler_, state_.steps, planned_steps_);
  if (options_.on_start) options_.on_start(state_.steps, planned_steps_);
}

void TrainingRun::open_folder() {
  folder_.emplace(options_.out, options_.existing);

  // Without a fingerprint from the caller, checksums tell whether a resumed run has the same samples.
  const auto add_checksum = [&](const std::string& name, const Dataset& data) {
    metadata_.training[checksum_prefix + name] = text(sample_checksum(data, options_.batch));
  };
  if (metadata_.progress.data_fingerprint == 0) {
    add_checksum("train", train_);
    if (options_.valid) add_checksum("valid", options_.valid.get());
  }

  if (train_.length_of(0) > 0) {
    if (folder_->resumes()) pool_ = length_pool_of(folder_->last_checkpoint());
    metadata_.training[length_pool] = text(pool_);
  }

  if (!folder_->resumes()) return;
  const Progress progress = resume_from(folder_->last_checkpoint(), graph_, metadata_, planned_steps_);
  state_ = RunState::restore(progress);
  folder_->rewind(state_.steps);
}

// The run goes on to use the plans that this makes.
void TrainingRun::check_memory() {
  BatchMemory largest = step_.prepare(sampler_);
  int64_t valid_part = options_.batch;
  if (evaluator_ != nullptr) {
    const Dataset& data = options_.valid ? options_.valid.get() : train_;
    const BatchMemory validation = evaluator_->prepare(data, options_.batch, ranks_);
    valid_part = validation.samples;
    if (validation.use.process > largest.use.process) largest = validation;
  }
  require_fit(graph_, largest);

  state_.memory = memory_.emplace(graph_, sampler_.part_size(), valid_part, state_.memory).get();
  sampler_.cut_into_parts(state_.memory.train_part);
  if (evaluator_ != nullptr) evaluator_->cut_into_parts(state_.memory.valid_part);
}

void TrainingRun::finish() {
  if (state_.steps < planned_steps_) state_.ending = is_over() ? Ending::stopped_early : Ending::interrupted;
  if (folder_) folder_->finish(summary_of(state_, graph_.options()));
  wait_for_all(ranks_);  // Any rank may go on to read the files.
}

bool TrainingRun::is_over() const {
  const bool is_out_of_patience = options_.patience > 0 && state_.validations_since_best >= options_.patience;
  return state_.steps == planned_steps_ || is_out_of_patience;
}

// A step, and what follows it

void TrainingRun::advance() {
  const StepReport report = take_step();
  if (options_.on_step) options_.on_step(report);
  if (folder_ && !report.skipped) folder_->replace_old_run();
  step_.optimizer().check_divergence();

  const bool validates = is_validation_due();
  if (validates || ends_period(options_.log_every)) {
    close_loss_average();
    if (validates) validate(report);
    if (folder_) log(report, validates ? state_.valid : Scores{});
  }
  // Before the last save, so that a diverged run neither counts as finished nor leaves its weights as the
  // best.
  if (is_over()) require_finite_end();
}

StepReport TrainingRun::take_step() {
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
  return {.step = step + 1,
          .steps = planned_steps_,
          .epoch = sampler_.epoch(step) + 1,
          .samples = sampler_.samples(step),
          .tokens = sampler_.total_length(step),
          .loss = loss,
          .lr = status.lr.item(),
          .skipped = skipped};
}

bool TrainingRun::ends_period(int64_t steps) const {
  return state_.steps % steps == 0 || state_.steps == planned_steps_;
}

bool TrainingRun::is_validation_due() const {
  if (!options_.valid) return false;
  return ends_period(options_.valid_every > 0 ? options_.valid_every : sampler_.steps_per_epoch());
}

// The logged loss is the mean over the steps since the log's line before. All of them may have been skipped.
void TrainingRun::close_loss_average() {
  const auto steps = static_cast<double>(state_.unlogged_steps);
  state_.train_loss = steps == 0 ? NAN : state_.unlogged_loss / steps;
  state_.unlogged_loss = 0;
  state_.unlogged_steps = 0;
}

void TrainingRun::validate(const StepReport& report) {
  state_.valid = evaluator_->run(options_.valid.get(), options_.batch, ranks_);
  ++state_.validations_since_best;
  const double loss = state_.valid.at("loss");
  const bool is_best = std::isfinite(loss) && (state_.best.empty() || loss < state_.best.at("loss"));
  if (is_best) {
    state_.best = state_.valid;
    state_.best_step = report.step;
    state_.validations_since_best = 0;
    if (folder_) save_validated_best();
  }
  if (options_.on_validation) options_.on_validation(report, state_.valid);
}

// The picture is drawn now, as a run that is resumed no longer has this validation's predictions.
void TrainingRun::save_validated_best() {
  folder_->save_best(graph_, current_metadata());
  const std::optional<ClassReport> classes = class_report(evaluator_->collected(), options_.class_names);
  if (classes) folder_->draw_confusion(*classes);
}

void TrainingRun::log(const StepReport& report, const Scores& scores) {
  JsonObject line{{"epoch", report.epoch}, {"loss", state_.train_loss}, {"lr", report.lr}};
  add_scores(line, "valid_", scores);
  if (state_.skipped_steps > 0) line.emplace_back("skipped_steps", state_.skipped_steps);
  folder_->log(report.step, std::move(line));
}

// The check of the last weights

void TrainingRun::require_finite_end() {
  const bool is_finite =
      options_.valid ? std::isfinite(state_.valid.at("loss")) : last_batches_give_finite_loss();
  if (is_finite) return;
  throw Error(text("training has diverged: the ", options_.valid ? "validation " : "",
                   "loss after the last step, ", state_.steps,
                   ", is not finite; lower the learning rate, or clip the gradients"));
}

// It takes the batches of the last step that was not skipped. Those were fit to train on, so if their loss is
// not finite now, the fault is the model's and not the data's.
bool TrainingRun::last_batches_give_finite_loss() {
  const int64_t skipped_at_the_end = step_.optimizer().status().skipped_in_a_row.integers()[0];
  const int64_t last_taken = state_.steps - 1 - skipped_at_the_end;
  if (last_taken < 0) return true;

  const double random_step = graph_.random_step().item();
  const bool is_finite = options_.final_check == Mode::eval
                             ? evaluator_->has_finite_loss(sampler_, last_taken, ranks_)
                             : step_.evaluator().has_finite_loss(sampler_, last_taken, ranks_);
  graph_.random_step().fill(random_step);  // The check must leave no trace in the checkpoint.
  return is_finite;
}

// Checkpoints

bool TrainingRun::is_save_due() const {
  if (options_.save_every > 0) return state_.steps % options_.save_every == 0;
  const Clock::duration since = counted_until_ - last_save_;
  return since >= usual_time_between_saves && since >= training_for_each_save * last_save_took_;
}

// last.ckpt comes after all else that a step writes, so a resumed run writes again whatever a kill cut off.
void TrainingRun::save() {
  if (is_over() && state_.best.empty()) folder_->save_best(graph_, current_metadata());
  const Clock::time_point begun = Clock::now();
  folder_->save_last(graph_, current_metadata());
  note_save(begun);
}

void TrainingRun::note_save(Clock::time_point begun) {
  last_save_ = Clock::now();
  last_save_took_ = last_save_ - begun;
}

const Metadata& TrainingRun::current_metadata() {
  count_time();
  state_.store(metadata_.progress);
  metadata_.progress.epoch = sampler_.epoch(state_.steps);
  metadata_.progress.position = sampler_.position(state_.steps);
  return metadata_;
}

void TrainingRun::count_time() {
  const Clock::time_point now = Clock::now();
  state_.seconds += std::chrono::duration<double>(now - counted_until_).count();
  counted_until_ = now;
}

}  // namespace graft
