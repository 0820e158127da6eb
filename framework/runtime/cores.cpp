#include "framework/runtime/cores.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <vector>

#include <omp.h>
#include <sys/stat.h>

#include "framework/runtime/control_groups.h"

namespace graft::runtime {
namespace {

namespace fs = std::filesystem;

// Without a limit, the time is "max" in version 2 and -1 in version 1.
std::optional<CpuQuota> quota_of(const ControlGroup& group) {
  const fs::path& folder = group.folder;
  int64_t time = 0;
  int64_t period = 0;
  if (group.version == ControlGroup::Version::two) {
    std::ifstream(folder / "cpu.max") >> time >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> time;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  struct stat status{};
  if (time <= 0 || period <= 0 || ::stat(folder.c_str(), &status) != 0) return std::nullopt;
  return CpuQuota{.cores = static_cast<int>(std::clamp<int64_t>(time / period, 1, INT_MAX)),
                  .group = status.st_ino};
}

}  // namespace

cpu_set_t usable_cores() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> ids(static_cast<size_t>(omp_get_place_num_procs(place)));
    omp_get_place_proc_ids(place, ids.data());
    for (const int id : ids) CPU_SET(id, &cores);
  }
  return cores;
}

std::optional<CpuQuota> cpu_quota(const fs::path& root) {
  std::optional<CpuQuota> tightest;
  for (const ControlGroup& group : control_groups("cpu", root)) {
    const std::optional<CpuQuota> quota = quota_of(group);
    if (quota && (!tightest || quota->cores < tightest->cores)) tightest = quota;
  }
  return tightest;
}

}  // namespace graft::runtime
