#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace graft::cli {

/// Shows a download on standard error: on a terminal as a line that is drawn over, and else as a plain line
/// now and then.
class DownloadProgress {
 public:
  /// `done` bytes are there from an earlier try.
  DownloadProgress(std::string file, int64_t done, int64_t size);
  DownloadProgress(const DownloadProgress&) = delete;
  DownloadProgress& operator=(const DownloadProgress&) = delete;
  ~DownloadProgress();

  void show(int64_t done);

 private:
  using Clock = std::chrono::steady_clock;

  std::string file_;
  int64_t done_before_;
  int64_t size_;
  bool has_line_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace graft::cli
