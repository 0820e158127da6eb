#pragma once

#include <filesystem>
#include <string_view>

namespace graft::cli {

/// Whether the file has the hash by which the hub names it. That is the SHA-256 of a large file, and git's
/// SHA-1 of any other.
bool has_hash(const std::filesystem::path& file, std::string_view hash);

}  // namespace graft::cli
