#include "framework/io/staged_files.h"

#include <cerrno>
#include <cstdio>
#include <vector>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "framework/io/atomic_file.h"
#include "framework/io/descriptor.h"
#include "framework/io/file_error.h"
#include "framework/io/folder_files.h"

namespace graft {
namespace {

namespace fs = std::filesystem;

constexpr const char* stage_name = "graft-export.partial";

// Returns whether it is new.
bool make_folder(const fs::path& folder) {
  std::error_code fault;
  const bool is_new = fs::create_directories(folder, fault);
  if (fault) throw file_error(folder.string(), "cannot make the folder: ", fault.message());
  return is_new;
}

// Of what a killed process left there.
void clear_stage(const fs::path& stage) {
  for (const std::string& name : names_in(stage)) {
    std::error_code fault;
    fs::remove_all(stage / name, fault);
    if (fault) throw file_error((stage / name).string(), "cannot remove: ", fault.message());
  }
}

void move_from_stage(const fs::path& stage, const fs::path& folder, const std::string& key_file) {
  std::vector<std::string> names = names_in(stage);
  std::erase(names, key_file);
  names.push_back(key_file);

  std::error_code absent;
  for (const std::string& name : names) {
    const fs::file_status old = fs::status(folder / name, absent);
    if (fs::is_regular_file(old)) fs::permissions(stage / name, old.permissions(), absent);
  }
  fs::remove(folder / key_file, absent);
  for (const std::string& name : names) {
    const fs::path target = folder / name;
    if (::rename((stage / name).c_str(), target.c_str()) != 0) throw os_error(target.string(), "replace");
  }
  sync_folder_of(folder / key_file);
}

}  // namespace

void write_staged(const fs::path& folder, const std::string& key_file,
                  const std::function<void(const fs::path& stage)>& write) {
  const bool is_new = make_folder(folder);
  const fs::path stage = folder / stage_name;
  make_folder(stage);
  // The lock dies with its process. A link is refused, as the stage is about to be emptied.
  const Descriptor lock(::open(stage.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!lock.is_open()) throw os_error(stage.string(), "open");
  if (::flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw file_error(folder.string(), "cannot write: another export to it is under way");
  }

  std::error_code ignored;
  try {
    clear_stage(stage);
    write(stage);
    move_from_stage(stage, folder, key_file);
  } catch (...) {
    fs::remove_all(stage, ignored);
    if (is_new) fs::remove(folder, ignored);
    throw;
  }
  fs::remove(stage, ignored);
}

}  // namespace graft
