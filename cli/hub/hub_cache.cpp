#include "cli/hub/hub_cache.h"

#include <cerrno>
#include <fstream>

#include <fcntl.h>
#include <sys/file.h>

#include "cli/console.h"
#include "cli/hub/file_hash.h"
#include "cli/hub/hub_name.h"
#include "framework/io/atomic_file.h"
#include "framework/io/descriptor.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"
#include "framework/io/json.h"

namespace graft::cli {
namespace {

namespace fs = std::filesystem;

std::string cache_folder_name(const std::string& repository) {
  return "models--" + join(repository, "", [](char letter) { return letter == '/' ? "--" : text(letter); });
}

// Returns the path.
const fs::path& with_folder_made(const fs::path& file) {
  std::error_code error;
  fs::create_directories(file.parent_path(), error);
  if (error) {
    throw file_error(file.parent_path().string(), "cannot make this folder of the cache: ", error.message(),
                     "; HF_HOME names another place for it");
  }
  return file;
}

/// Held until the end of its scope, or of the process. Python's client takes the same `flock`.
class CacheLock {
 public:
  CacheLock(const fs::path& path, const std::string& subject)
      : file_(::open(with_folder_made(path).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
    if (!file_.is_open()) throw os_error(path.string(), "write");
    // On a file system without locks, the hash still guards what enters the cache.
    if (::flock(file_.number(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    say("Waiting for another process that is fetching " + subject);
    while (::flock(file_.number(), LOCK_EX) != 0) {
      if (errno != EINTR) throw os_error(path.string(), "lock");
    }
  }

 private:
  Descriptor file_;
};

void link_to_blob(const fs::path& link, const fs::path& blob) {
  fs::remove(with_folder_made(link));  // One whose blob was deleted.
  std::error_code no_links;
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, no_links);
  if (!no_links) return;
  write_atomically(link, [&](std::ostream& out) { out << std::ifstream(blob, std::ios::binary).rdbuf(); });
}

// Where the cache cannot be written to, the hub is asked again.
void leave_mark(const fs::path& path) {
  std::error_code read_only;
  fs::create_directories(path.parent_path(), read_only);
  const std::ofstream mark(path);
}

}  // namespace

HubCache::HubCache(const fs::path& root, const std::string& repository)
    : folder_(root / cache_folder_name(repository)),
      locks_(root / ".locks" / cache_folder_name(repository)) {}

std::optional<std::string> HubCache::commit_of(const std::string& revision) const {
  if (is_sha1(revision)) return revision;
  std::string commit;
  std::ifstream(folder_ / "refs" / revision) >> commit;
  return is_sha1(commit) ? std::optional(commit) : std::nullopt;
}

void HubCache::remember_commit(const std::string& revision, const std::string& commit) const {
  if (commit_of(revision) == commit) return;
  const CacheLock lock(locks_ / "refs.lock", revision);
  write_atomically(with_folder_made(folder_ / "refs" / revision), [&](std::ostream& out) { out << commit; });
}

fs::path HubCache::snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }

bool HubCache::has(const std::string& commit, const std::string& file) const {
  std::error_code unreadable;
  return fs::is_regular_file(snapshot(commit) / file, unreadable);
}

std::optional<bool> HubCache::tree_has(const std::string& commit, const std::string& file) const {
  const std::string path = folder_ / "trees" / (commit + ".json");
  try {
    JsonMembers tree = read_json_members(read_folder_text(path), path);
    if (tree["format_version"] != "1") return std::nullopt;
    return read_json_members(tree["files"], path).contains(file);
  } catch (const Error&) {
    return std::nullopt;  // Python's client also does without a list that is missing or damaged.
  }
}

bool HubCache::is_listed(const std::string& commit, const std::string& file) const {
  return tree_has(commit, file).value_or(false);
}

bool HubCache::is_known_absent(const std::string& commit, const std::string& file) const {
  std::error_code unreadable;
  return fs::exists(folder_ / ".no_exist" / commit / file, unreadable) ||
         !tree_has(commit, file).value_or(true);
}

void HubCache::remember_absent(const std::string& commit, const std::string& file) const {
  leave_mark(folder_ / ".no_exist" / commit / file);
}

bool HubCache::was_not_served(const std::string& commit, const std::string& file) const {
  std::error_code unreadable;
  return fs::exists(folder_ / ".not_served" / commit / file, unreadable);
}

void HubCache::remember_if_served(const std::string& commit, const std::string& file, bool is_served) const {
  const fs::path mark = folder_ / ".not_served" / commit / file;
  if (!is_served) return leave_mark(mark);
  std::error_code read_only;
  fs::remove(mark, read_only);
}

void HubCache::add(const std::string& commit, const std::string& file, const std::string& hash,
                   const std::function<void(const fs::path&)>& complete) const {
  const CacheLock lock(locks_ / (hash + ".lock"), file);
  if (has(commit, file)) return;
  const fs::path blob = folder_ / "blobs" / hash;
  if (!fs::exists(blob) || !has_hash(blob, hash)) {
    const fs::path incomplete = folder_ / "blobs" / (hash + ".incomplete");
    complete(with_folder_made(incomplete));
    fs::rename(incomplete, blob);
  }
  link_to_blob(snapshot(commit) / file, blob);
}

}  // namespace graft::cli
