#pragma once

#include <cmath>

#include "framework/io/json.h"
#include "models/train/evaluator.h"
#include "models/train/memory_choice.h"

namespace graft {

enum class Ending : uint8_t {
  finished,       ///< Every step was taken.
  stopped_early,  ///< Validation ran out of patience.
  interrupted,    ///< By `should_stop`.
};

/// The figures of a run, including those from before it was resumed.
struct FitResult {
  Ending ending = Ending::finished;
  int64_t steps = 0;
  int64_t skipped_steps = 0;
  double seconds = 0;
  double train_loss = NAN;  ///< The last that was logged: a mean over the steps since the log's line before.
  Scores valid;             ///< Of the last validation. Empty if there was none.
  Scores best;              ///< Of the validation with the lowest loss.
  int64_t best_step = 0;    ///< The step that it followed.
};

/// All that a run knows beside its tensors. A checkpoint keeps it as a `Progress`.
struct RunState : FitResult {
  double unlogged_loss = 0;  ///< The sum over the steps since the log's last line, without skipped ones.
  int64_t unlogged_steps = 0;
  int64_t validations_since_best = 0;
  MemoryChoice memory;

  void store(Progress& progress) const;
  static RunState restore(const Progress& progress);
};

/// Appends the scores, each with the prefix before its name.
void add_scores(JsonObject& object, const std::string& prefix, const Scores& scores);

/// What summary.json holds.
JsonObject summary_of(const FitResult& result, const GraphOptions& graph);

}  // namespace graft
