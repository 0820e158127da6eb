#pragma once

#include "framework/io/metadata.h"
#include "models/train/evaluator.h"

namespace graft {

/// Borrows a data set, whether the caller holds it by value or by pointer. The default is none.
class DatasetRef {
 public:
  DatasetRef() = default;
  DatasetRef(const Dataset& data) : data_(&data) {}
  template <std::derived_from<Dataset> Own>
  DatasetRef(const std::shared_ptr<Own>& data) : data_(data.get()) {}

  explicit operator bool() const { return data_ != nullptr; }
  /// Throws if there is none.
  const Dataset& get() const;

 private:
  const Dataset* data_ = nullptr;
};

/// A step that has just been taken.
struct StepReport {
  int64_t step = 0;     ///< From 1.
  int64_t steps = 0;    ///< That the run is to take in all.
  int64_t epoch = 0;    ///< From 1.
  int64_t samples = 0;  ///< In this step.
  int64_t tokens = 0;   ///< The sum of their `Dataset::length_of`, and so 0 unless their lengths vary.
  double loss = 0;
  double lr = 0;
  bool skipped = false;  ///< Its gradients were not finite, so it changed nothing.
};

/// What becomes of a run that is already in the folder.
enum class ExistingRun : uint8_t {
  refuse,
  resume,     ///< From its last.ckpt. In a folder without a run, one is started.
  overwrite,  ///< Once the new run has taken a step.
};

/// docs/trainer.md says more of each.
struct FitOptions {
  int64_t epochs = 0;  ///< The run ends at whichever of these two comes first. With neither, after one epoch.
  int64_t steps = 0;
  int64_t batch = 32;
  int64_t accumulate = 1;  ///< Batches in a step.
  bool shuffle = true;     ///< By the graph's seed, anew in each epoch.

  DatasetRef valid;
  int64_t valid_every = 0;         ///< In steps; 0 for after each epoch. The last step is always validated.
  int64_t patience = 0;            ///< Above 0, stops after so many validations without a lower loss.
  Mode final_check = Mode::train;  ///< Without validation: the mode in which the last loss must be finite.

  std::string out;  ///< The run's folder. If empty, nothing is written.
  ExistingRun existing = ExistingRun::refuse;
  int64_t save_every = 0;  ///< In steps; 0 for once a minute, or less often if saving is slow.
  int64_t log_every = 50;
  /// Goes into the checkpoints. A resumed run must have the same settings, preprocessing and fingerprint.
  Metadata metadata;
  std::vector<std::string> class_names;  ///< For confusion.svg, which else shows the classes' numbers.

  /// For slow work before the first step, once the folder and the memory are known to be fine. All ranks are
  /// called. What it writes to the weights of a run that is not resumed goes into the first checkpoint.
  std::function<void(bool resumes)> prepare;
  /// With the steps that are already done, which are 0 unless the run is resumed, and those to take in all.
  std::function<void(int64_t done, int64_t steps)> on_start;
  std::function<void(const StepReport&)> on_step;
  std::function<void(const StepReport&, const Scores&)> on_validation;
  /// Asked after each step. If true, the run saves and returns, and can be resumed.
  std::function<bool()> should_stop;
};

/// How many steps `fit` takes on this data set, for a schedule to span. Throws if an option is out of range.
int64_t planned_steps(DatasetRef train, const FitOptions& options);

}  // namespace graft
