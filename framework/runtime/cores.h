#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

#include <sched.h>

namespace graft::runtime {

/// The cores that this process's threads may run on. Under OMP_PROC_BIND or OMP_PLACES, that is more than the
/// first thread may: OpenMP has bound it to one place before `main`.
cpu_set_t usable_cores();

/// The CPU time that a control group may use, as a container's is limited.
struct CpuQuota {
  /// Rounded down, since a thread that is stopped holds up all the others. At least 1.
  int cores = 1;
  /// The same for the processes of a host that share this quota.
  uint64_t group = 0;
};

/// The tightest quota of this process's group and those above it, in cgroups of version 1 or 2. None if there
/// is none, or it cannot be read. `root` holds the folders /proc and /sys.
std::optional<CpuQuota> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace graft::runtime
