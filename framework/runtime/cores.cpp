#include "framework/runtime/cores.h"

#include <algorithm>
#include <climits>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include <omp.h>
#include <sys/stat.h>

namespace graft::runtime {
namespace {

namespace fs = std::filesystem;

enum class Version : uint8_t { one, two };

bool lists_cpu(const std::string& controllers) {
  return (',' + controllers + ',').find(",cpu,") != std::string::npos;
}

// Lines are "4:cpu,cpuacct:/docker/1f" in version 1, and "0::/docker/1f" in version 2.
std::optional<fs::path> own_group(const fs::path& root, Version version) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (version == Version::two ? controllers.empty() : lists_cpu(controllers)) return path;
  }
  return std::nullopt;
}

struct Mount {
  Version version;
  fs::path top_group;  // A container sees only its own part of the tree.
  fs::path folder;
};

// Lines are "37 36 0:33 /docker/1f /sys/fs/cgroup/cpu rw,relatime shared:9 - cgroup cgroup rw,cpu".
std::vector<Mount> cpu_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  std::ifstream file(root / "proc/self/mountinfo");
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string skipped;
    std::string top_group;
    std::string point;
    words >> skipped >> skipped >> skipped >> top_group >> point;
    while (words && skipped != "-") words >> skipped;
    std::string type;
    std::string options;
    words >> type >> skipped >> options;
    const fs::path folder = root / fs::path(point).relative_path();
    if (type == "cgroup2")
      mounts.push_back({.version = Version::two, .top_group = top_group, .folder = folder});
    if (type == "cgroup" && lists_cpu(options))
      mounts.push_back({.version = Version::one, .top_group = top_group, .folder = folder});
  }
  return mounts;
}

// The folders of the groups from the top of the mount down to this process's.
std::vector<fs::path> groups_above(const fs::path& root, const Mount& mount) {
  const std::optional<fs::path> own = own_group(root, mount.version);
  if (!own) return {};
  std::vector<fs::path> folders{mount.folder};
  for (const fs::path& name : own->lexically_relative(mount.top_group)) {
    if (name == "..") return {};
    folders.push_back(folders.back() / name);
  }
  return folders;
}

// Without a limit, the time is "max" in version 2 and -1 in version 1.
std::optional<CpuQuota> quota_of(const fs::path& folder, Version version) {
  int64_t time = 0;
  int64_t period = 0;
  if (version == Version::two) {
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
  for (const Mount& mount : cpu_mounts(root)) {
    for (const fs::path& folder : groups_above(root, mount)) {
      const std::optional<CpuQuota> quota = quota_of(folder, mount.version);
      if (quota && (!tightest || quota->cores < tightest->cores)) tightest = quota;
    }
  }
  return tightest;
}

}  // namespace graft::runtime
