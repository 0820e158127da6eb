#include "framework/runtime/control_groups.h"

#include <fstream>
#include <optional>
#include <sstream>

namespace graft::runtime {
namespace {

namespace fs = std::filesystem;
using Version = ControlGroup::Version;

bool lists(const std::string& controllers, const std::string& controller) {
  return (',' + controllers + ',').find(',' + controller + ',') != std::string::npos;
}

// Lines are "4:cpu,cpuacct:/docker/1f" in version 1, and "0::/docker/1f" in version 2.
std::optional<fs::path> own_group(const std::string& controller, const fs::path& root, Version version) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (version == Version::two ? controllers.empty() : lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

struct Mount {
  Version version;
  fs::path top_group;  // A container sees only its own part of the tree.
  fs::path folder;
};

// Lines are "37 36 0:33 /docker/1f /sys/fs/cgroup/cpu rw,relatime shared:9 - cgroup cgroup rw,cpu".
std::vector<Mount> mounts_of(const std::string& controller, const fs::path& root) {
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
    if (type == "cgroup" && lists(options, controller))
      mounts.push_back({.version = Version::one, .top_group = top_group, .folder = folder});
  }
  return mounts;
}

// The folders of the groups from the top of the mount down to this process's.
std::vector<fs::path> groups_above(const std::string& controller, const fs::path& root, const Mount& mount) {
  const std::optional<fs::path> own = own_group(controller, root, mount.version);
  if (!own) return {};
  std::vector<fs::path> folders{mount.folder};
  for (const fs::path& name : own->lexically_relative(mount.top_group)) {
    if (name == "..") return {};
    folders.push_back(folders.back() / name);
  }
  return folders;
}

}  // namespace

std::vector<ControlGroup> control_groups(const std::string& controller, const fs::path& root) {
  std::vector<ControlGroup> groups;
  for (const Mount& mount : mounts_of(controller, root)) {
    for (const fs::path& folder : groups_above(controller, root, mount)) {
      groups.push_back({.version = mount.version, .folder = folder});
    }
  }
  return groups;
}

}  // namespace graft::runtime
