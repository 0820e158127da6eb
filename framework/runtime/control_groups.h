#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace graft::runtime {

/// A cgroup, by which Linux limits a container's CPU time and memory.
struct ControlGroup {
  enum class Version : uint8_t { one, two };

  Version version = Version::two;
  std::filesystem::path folder;
};

/// This process's group for a controller such as "cpu", and those above it. All their limits hold. `root`
/// holds the folders /proc and /sys.
std::vector<ControlGroup> control_groups(const std::string& controller, const std::filesystem::path& root);

}  // namespace graft::runtime
