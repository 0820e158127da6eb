#include "framework/runtime/free_memory.h"

#include <algorithm>
#include <fstream>
#include <map>
#include <sstream>
#include <string>

#include "framework/runtime/control_groups.h"

namespace graft::runtime {
namespace {

// Lines are "MemAvailable:  1024 kB", or "inactive_file 4096".
std::map<std::string, int64_t> figures_by_name(const std::filesystem::path& path) {
  std::map<std::string, int64_t> figures;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::string name;
    int64_t figure = 0;
    if (std::istringstream(line) >> name >> figure) figures[name] = figure;
  }
  return figures;
}

std::optional<int64_t> free_on_machine(const std::filesystem::path& root) {
  std::map<std::string, int64_t> kilobytes = figures_by_name(root / "proc/meminfo");
  if (!kilobytes.contains("MemAvailable:")) return std::nullopt;
  return 1024 * (kilobytes["MemAvailable:"] + kilobytes["SwapFree:"]);
}

// Without a limit, it is "max" in version 2, and nearly 2^63 in version 1.
std::optional<int64_t> free_in_group(const ControlGroup& group) {
  const bool is_version_two = group.version == ControlGroup::Version::two;
  int64_t limit = 0;
  int64_t used = 0;
  std::ifstream(group.folder / (is_version_two ? "memory.max" : "memory.limit_in_bytes")) >> limit;
  if (limit <= 0) return std::nullopt;
  std::ifstream(group.folder / (is_version_two ? "memory.current" : "memory.usage_in_bytes")) >> used;

  std::map<std::string, int64_t> bytes = figures_by_name(group.folder / "memory.stat");
  const std::string prefix = is_version_two ? "" : "total_";
  const int64_t cached = bytes[prefix + "active_file"] + bytes[prefix + "inactive_file"];
  return limit - std::clamp<int64_t>(used - cached, 0, limit);
}

}  // namespace

std::optional<int64_t> free_memory(const std::filesystem::path& root) {
  std::optional<int64_t> least = free_on_machine(root);
  for (const ControlGroup& group : control_groups("memory", root)) {
    const std::optional<int64_t> left = free_in_group(group);
    if (left && (!least || *left < *least)) least = left;
  }
  return least;
}

}  // namespace graft::runtime
