#include "framework/io/blob.h"

#include <array>
#include <cstdint>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "framework/io/descriptor.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

std::string read_to_end(const Descriptor& file, const std::string& path) {
  std::string contents;
  std::array<char, 1 << 14> buffer;
  while (const ssize_t count = ::read(file.number(), buffer.data(), buffer.size())) {
    if (count < 0 && errno != EINTR) throw os_error(path, "read");
    if (count > 0) contents.append(buffer.data(), count);
  }
  return contents;
}

}  // namespace

Blob Blob::map_file(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (!file.is_open() || ::fstat(file.number(), &status) != 0) throw os_error(path, "open");
  if (!S_ISREG(status.st_mode) || status.st_size == 0) return {path, read_to_end(file, path)};

  const size_t size = status.st_size;
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (start == MAP_FAILED) throw os_error(path, "map");
  Blob blob;
  blob.owner_ = std::shared_ptr<const void>(start, [size](void* mapping) { ::munmap(mapping, size); });
  blob.bytes_ = {static_cast<const char*>(start), size};
  blob.name_ = path;
  blob.is_mapped_ = true;
  return blob;
}

void Blob::release(std::string_view part) const {
  if (!is_mapped_ || part.empty()) return;
  const size_t into_page = reinterpret_cast<uintptr_t>(part.data()) % ::sysconf(_SC_PAGESIZE);
  ::madvise(const_cast<char*>(part.data() - into_page), into_page + part.size(), MADV_DONTNEED);
}

void start_reading(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.is_open()) ::posix_fadvise(file.number(), 0, 0, POSIX_FADV_WILLNEED);
}

}  // namespace graft
