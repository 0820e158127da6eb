#include "cli/hub/incomplete_file.h"

#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "framework/io/file_error.h"

namespace graft::cli {

IncompleteFile::IncompleteFile(const std::filesystem::path& path, int64_t full_size)
    : path_(path), file_(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666)) {
  if (!file_.is_open()) throw os_error(path_, "write");
  size_ = static_cast<int64_t>(std::filesystem::file_size(path));
  if (size_ > full_size) clear();

  std::error_code unknown;
  const std::filesystem::space_info disk = std::filesystem::space(path, unknown);
  const bool tells_its_space = !unknown && disk.capacity > 0;
  if (tells_its_space && std::cmp_less(disk.available, full_size - size_)) {
    throw file_error(path.parent_path().string(), "the download needs ", bytes_text(full_size - size_),
                     ", and ", bytes_text(static_cast<int64_t>(disk.available)),
                     " are free; HF_HOME names another place for the cache");
  }
}

void IncompleteFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(file_.number(), bytes.data(), bytes.size());
    if (written < 0) throw os_error(path_, "write");
    bytes.remove_prefix(written);
    size_ += written;
  }
}

void IncompleteFile::clear() {
  if (::ftruncate(file_.number(), 0) != 0) throw os_error(path_, "write");
  size_ = 0;
}

void IncompleteFile::sync() const {
  if (::fsync(file_.number()) != 0) throw os_error(path_, "write");
}

}  // namespace graft::cli
