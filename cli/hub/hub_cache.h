#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace graft::cli {

/// One model's part of the cache that Hugging Face's libraries keep:
///
///   models--ORG--NAME/blobs/HASH              a file's contents; HASH.incomplete while they are fetched
///   models--ORG--NAME/snapshots/COMMIT/FILE   a link to its blob
///   models--ORG--NAME/refs/REVISION           the commit of a branch or a tag
///   models--ORG--NAME/.no_exist/COMMIT/FILE   the commit has no such file
///   models--ORG--NAME/trees/COMMIT.json       lists the commit's files; newer versions of Python's client
///   write it models--ORG--NAME/.not_served/COMMIT/FILE Graft's own: a mirror had no such file when it was
///   last asked .locks/models--ORG--NAME/HASH.lock        held by the process that writes the blob
///
/// The names that it is given must have passed the checks of hub_name.h.
class HubCache {
 public:
  HubCache(const std::filesystem::path& root, const std::string& repository);

  /// Nothing if the revision was never fetched.
  std::optional<std::string> commit_of(const std::string& revision) const;
  void remember_commit(const std::string& revision, const std::string& commit) const;

  std::filesystem::path snapshot(const std::string& commit) const;
  bool has(const std::string& commit, const std::string& file) const;

  /// Whether the commit is known to have the file, be it cached or not.
  bool is_listed(const std::string& commit, const std::string& file) const;
  bool is_known_absent(const std::string& commit, const std::string& file) const;
  void remember_absent(const std::string& commit, const std::string& file) const;

  /// A mirror's bare 404 may be true just for now, so it is believed only where the mirror cannot be asked.
  bool was_not_served(const std::string& commit, const std::string& file) const;
  void remember_if_served(const std::string& commit, const std::string& file, bool is_served) const;

  /// Puts a file into a snapshot. If its blob is not there yet, `complete` must finish the incomplete file at
  /// the path that it is given. Waits for any other process that is fetching the same blob.
  void add(const std::string& commit, const std::string& file, const std::string& hash,
           const std::function<void(const std::filesystem::path&)>& complete) const;

 private:
  /// Nothing if the cache has no list of the commit's files.
  std::optional<bool> tree_has(const std::string& commit, const std::string& file) const;

  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace graft::cli
