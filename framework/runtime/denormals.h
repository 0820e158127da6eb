#pragma once

#include "framework/runtime/backend.h"

namespace graft::runtime {

/// Denormal numbers are slow. While this lives, this thread takes them as zero.
class FlushDenormals {
 public:
  explicit FlushDenormals(const Backend& backend);
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;
  ~FlushDenormals();

 private:
  const Backend& backend_;
  FloatSettings before_;
};

/// Suspends this thread's outermost `FlushDenormals`, of which there must be one. Threads that OpenMP starts
/// inherit this one's settings, and the host's parallel regions go on to use them.
class HostFloatSettings {
 public:
  explicit HostFloatSettings(const Backend& backend);
  HostFloatSettings(const HostFloatSettings&) = delete;
  HostFloatSettings& operator=(const HostFloatSettings&) = delete;
  ~HostFloatSettings();

 private:
  const Backend& backend_;
  FloatSettings before_;
};

/// `FlushDenormals` on the workers of a team of this size, for a stage's own parallel regions.
class FlushOnWorkers {
 public:
  FlushOnWorkers(const Backend& backend, int team);
  FlushOnWorkers(const FlushOnWorkers&) = delete;
  FlushOnWorkers& operator=(const FlushOnWorkers&) = delete;
  ~FlushOnWorkers();

 private:
  const Backend& backend_;
  int team_;
};

}  // namespace graft::runtime
