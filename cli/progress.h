#pragma once

#include <chrono>

#include "models/train/fit_options.h"

namespace graft::cli {

/// Shows a run on standard error: as a bar on a terminal, and else as a plain line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay() = default;
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;
  ~ProgressDisplay() { erase_bar(); }

  /// Just before the first step. With a window, it counts tokens: so many a sample, unless a step tells its
  /// own.
  void start(int64_t window);
  void show_step(const StepReport& report);
  void show_validation(const StepReport& report, const Scores& scores);

 private:
  using Clock = std::chrono::steady_clock;
  /// The steps since the last display.
  struct Stretch {
    Clock::time_point start = Clock::now();
    int64_t samples_or_tokens = 0;
    int64_t losses = 0;
    double loss_sum = 0;
  };

  void draw_bar(const StepReport& report, const std::string& figures);
  void erase_bar();

  bool has_bar_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_validation_;
  int64_t window_ = 0;
  int64_t steps_ = 0;
  int64_t skipped_ = 0;
  Stretch stretch_;
};

}  // namespace graft::cli
