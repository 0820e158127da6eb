#pragma once

#include "framework/io/descriptor.h"
#include "framework/io/event_log.h"
#include "framework/io/json.h"
#include "framework/io/loss_curve.h"
#include "models/train/class_report.h"
#include "models/train/fit_options.h"

namespace graft {

/// Writes all the files of a training run. Killed at any moment, it leaves a folder that can be resumed.
class RunFolder {
 public:
  /// Creates the folder if need be, and locks it. Throws if another process is training in it, or if it holds
  /// a run that `existing` does not allow for.
  RunFolder(const std::string& path, ExistingRun existing);
  ~RunFolder();

  /// Whether there is a run to go on with, from `last_checkpoint`.
  bool resumes() const { return resumes_; }
  std::string last_checkpoint() const { return file("last.ckpt"); }

  /// Saves a new run's first checkpoint. If the folder holds a run, it is saved beside that one's files.
  void start(const Graph& graph, const Metadata& metadata);
  /// Clears away the run that is overwritten, if it is still there. Writing anything more does so too.
  void replace_old_run();
  /// Drops what was logged after this step, which is about to be logged again.
  void rewind(int64_t step);

  /// A line of metrics.jsonl, whose fractional figures also go to TensorBoard.
  void log(int64_t step, JsonObject figures);
  /// The model with the training state.
  void save_last(const Graph& graph, const Metadata& metadata);
  /// The model alone.
  void save_best(const Graph& graph, const Metadata& metadata);
  /// The picture of the best model's confusion matrix.
  void draw_confusion(const ClassReport& report);
  /// The summary and the loss curve.
  void finish(const JsonObject& summary);

 private:
  std::string file(std::string_view name) const { return text(path_, '/', name); }
  /// A run's files, but for its last checkpoint.
  std::vector<std::string> results() const;
  void plot(int64_t step, std::string_view figure, double value);

  std::string path_;
  Descriptor lock_;
  bool resumes_ = false;
  /// Whether a run that is to be overwritten is still there, as the new one has not taken a step yet.
  bool holds_old_run_ = false;
  std::optional<EventLog> events_;
  Curve train_curve_{"train"};
  Curve valid_curve_{"validation"};
};

}  // namespace graft
