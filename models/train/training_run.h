#pragma once

#include <chrono>
#include <optional>

#include "models/train/fit_options.h"
#include "models/train/run_folder.h"
#include "models/train/run_state.h"
#include "models/train/training_step.h"

namespace graft {

/// The loop of one call of `Trainer::fit`: steps, validations, logs and checkpoints. With several ranks, each
/// has one. All take the same decisions from the same figures, and only rank 0 has the folder.
class TrainingRun {
 public:
  /// It borrows all but the metadata. The evaluator is needed to validate, or for a final check in
  /// `Mode::eval`, and may else be null.
  TrainingRun(const Graph& graph, TrainingStep& step, Evaluator* evaluator, const Dataset& train,
              const FitOptions& options, Metadata metadata);

  FitResult train();

 private:
  using Clock = std::chrono::steady_clock;

  void start();
  Sampler new_sampler() const;
  void open_folder();
  void check_memory();
  void finish();
  bool is_over() const;

  /// One step, and the validation and the log's line that follow it.
  void advance();
  StepReport take_step();
  /// Whether the last step ends such a period. The run's last step ends them all.
  bool ends_period(int64_t steps) const;
  bool is_validation_due() const;
  void close_loss_average();
  void validate(const StepReport& report);
  void save_validated_best();
  void log(const StepReport& report, const Scores& scores);

  void require_finite_end();
  bool last_batches_give_finite_loss();

  bool is_save_due() const;
  void save();
  void note_save(Clock::time_point begun);
  const Metadata& current_metadata();
  void count_time();

  const Graph& graph_;
  Communicator& ranks_;
  const Dataset& train_;
  TrainingStep& step_;
  Evaluator* evaluator_;
  const FitOptions& options_;
  int64_t pool_ = LengthGroups::usual_pool;
  Sampler sampler_;
  int64_t planned_steps_;
  Metadata metadata_;
  RunState state_;
  std::optional<HeldMemoryChoice> memory_;
  std::optional<RunFolder> folder_;
  Clock::time_point counted_until_ = Clock::now();
  Clock::time_point last_save_ = counted_until_;
  Clock::duration last_save_took_{};
};

}  // namespace graft
