#pragma once

#include <cstdint>

namespace graft::runtime {

/// Denormal numbers are slow. While this lives, this thread takes them as zero.
class FlushDenormals {
 public:
  FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  uint32_t before_ = 0;
};

/// Suspends this thread's outermost `FlushDenormals`. Threads that OpenMP starts inherit this one's settings,
/// and the host's parallel regions go on to use them.
class HostFloatSettings {
 public:
  HostFloatSettings();
  HostFloatSettings(const HostFloatSettings&) = delete;
  HostFloatSettings& operator=(const HostFloatSettings&) = delete;
  ~HostFloatSettings();

 private:
  uint32_t before_ = 0;
};

/// `FlushDenormals` on the workers of a team of this size, for oneDNN's parallel regions.
class FlushOnWorkers {
 public:
  explicit FlushOnWorkers(int team);
  FlushOnWorkers(const FlushOnWorkers&) = delete;
  FlushOnWorkers& operator=(const FlushOnWorkers&) = delete;
  ~FlushOnWorkers();

 private:
  int team_;
};

}  // namespace graft::runtime
