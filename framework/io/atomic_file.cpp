#include "framework/io/atomic_file.h"

#include <filesystem>
#include <ostream>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "framework/io/descriptor.h"
#include "framework/io/disk_writer.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

// Renaming would replace a device, or a link to one such as /dev/stdout, and not write to it.
void require_file_or_nothing(const std::string& path) {
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
    throw file_error(path, "cannot write: it is not a regular file");
}

// The lock dies with its process, so the leftover of a killed save is simply used again.
bool lock_alone(const Descriptor& file, const fs::path& path) {
  if (::flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  struct stat locked{};
  struct stat named{};
  return ::fstat(file.number(), &locked) == 0 && ::stat(path.c_str(), &named) == 0 &&
         locked.st_ino == named.st_ino;
}

// A folder that was copied as links shares its leftover with the original.
void remove_if_shared(const fs::path& leftover) {
  struct stat status{};
  if (::lstat(leftover.c_str(), &status) != 0) return;
  if (S_ISLNK(status.st_mode)) {
    ::unlink(leftover.c_str());
  } else if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
    const Descriptor file(::open(leftover.c_str(), O_RDONLY | O_CLOEXEC));
    if (lock_alone(file, leftover)) ::unlink(leftover.c_str());
  }
}

}  // namespace

void sync_folder_of(const std::string& file) {
  const Descriptor folder(::open(fs::absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (folder.is_open()) ::fsync(folder.number());
}

void write_atomically(const std::string& path, const std::function<void(std::ostream&)>& write) {
  require_file_or_nothing(path);
  const fs::path partial = path + ".partial";
  remove_if_shared(partial);
  const Descriptor file(::open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file.is_open()) throw os_error(path, "write");
  if (!lock_alone(file, partial)) throw file_error(path, "cannot write: another save to it is under way");

  try {
    if (::ftruncate(file.number(), 0) != 0) throw os_error(path, "write");
    DiskWriter writer(file.number());
    std::ostream out(&writer);
    write(out);
    if (!writer.finish() || !out || ::fsync(file.number()) != 0) throw os_error(path, "write");
    if (struct stat old{}; ::stat(path.c_str(), &old) == 0) ::fchmod(file.number(), old.st_mode);
    if (::rename(partial.c_str(), path.c_str()) != 0) throw os_error(path, "replace");
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
  sync_folder_of(path);
}

}  // namespace graft
