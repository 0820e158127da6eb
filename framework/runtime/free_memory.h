#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace graft::runtime {

/// The bytes that this process could still fill: what the machine has free, with its swap space, or what its
/// container's limit leaves if that is less. Cached files count as free. None if neither can be read. `root`
/// holds the folders /proc and /sys.
std::optional<int64_t> free_memory(const std::filesystem::path& root = "/");

}  // namespace graft::runtime
