#pragma once

#include <csignal>

#include <sys/resource.h>

namespace graft::test {

/// Stands in for a full disk: within its scope, a write that would make a file larger fails.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : usual_handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    ::getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit tight{.rlim_cur = bytes, .rlim_max = usual_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &tight);
  }
  FileSizeLimit(const FileSizeLimit&) = delete;
  FileSizeLimit& operator=(const FileSizeLimit&) = delete;
  ~FileSizeLimit() {
    ::setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, usual_handler_);
  }

 private:
  void (*usual_handler_)(int);
  rlimit usual_{};
};

}  // namespace graft::test
