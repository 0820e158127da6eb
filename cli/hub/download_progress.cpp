#include "cli/hub/download_progress.h"

#include <iostream>
#include <utility>

#include "cli/console.h"
#include "framework/base/text.h"

namespace graft::cli {

DownloadProgress::DownloadProgress(std::string file, int64_t done, int64_t size)
    : file_(std::move(file)), done_before_(done), size_(size) {
  const std::string resuming = done > 0 ? ", resuming after " + bytes_text(done) : "";
  say(text("Fetching ", file_, " (", bytes_text(size), resuming, ')'));
}

DownloadProgress::~DownloadProgress() {
  if (has_line_) std::cerr << text('\r', erase_to_end);
}

void DownloadProgress::show(int64_t done) {
  const Clock::time_point now = Clock::now();
  if (now - last_shown_ < progress_pause() || done <= done_before_) return;
  last_shown_ = now;

  const double seconds = std::chrono::duration<double>(now - start_).count();
  const double bytes_a_second = static_cast<double>(done - done_before_) / seconds;
  const double seconds_left = static_cast<double>(size_ - done) / bytes_a_second;
  const std::string figures =
      text(bytes_text(done), " of ", bytes_text(size_), ", ",
           bytes_text(static_cast<int64_t>(bytes_a_second)), "/s, ", duration_text(seconds_left), " left");
  if (!can_draw_over()) return say(file_ + ": " + figures);
  if (!is_first_rank()) return;
  std::cerr << text('\r', figures, erase_to_end);
  has_line_ = true;
}

}  // namespace graft::cli
