#pragma once

#include <string>
#include <string_view>

// The names that become parts of addresses and of paths in the cache, and the checks that make that safe.

namespace graft::cli {

/// hf://ORG/NAME[@REVISION]
struct HubName {
  std::string written;     ///< As the user gave it, for messages.
  std::string repository;  ///< "ORG/NAME", or "NAME" for some early models.
  std::string revision;    ///< A branch, a tag or a commit.
};

bool is_hub_name(std::string_view path);

/// Throws if it is malformed.
HubName parse_hub_name(const std::string& written);

/// 40 hexadecimal digits: a commit, or the hash of a file that git keeps itself.
bool is_sha1(std::string_view name);
/// 64 of them: the hash of a large file.
bool is_sha256(std::string_view name);

/// Whether it can only name something directly inside a folder.
bool is_plain_name(std::string_view name);
/// The same, or inside one of its sub-folders, as "1_Pooling/config.json" is.
bool is_plain_path(std::string_view path);

/// As one segment of an address: "refs/pr/1" is "refs%2Fpr%2F1".
std::string percent_encoded(std::string_view name);
/// The same for each segment of a path.
std::string percent_encoded_path(std::string_view path);

}  // namespace graft::cli
