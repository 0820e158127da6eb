#include "framework/io/disk_writer.h"

#include <cerrno>
#include <cstdint>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace graft {
namespace {

// Enough to keep a disk busy. A `Buffer` this large starts on a page, as direct writes need.
constexpr int64_t disk_buffer_bytes = 4 << 20;

}  // namespace

DiskWriter::DiskWriter(int descriptor)
    : descriptor_(descriptor), buffer_(disk_buffer_bytes, "a file's buffer") {
  char* const start = reinterpret_cast<char*>(buffer_.data());
  setp(start, start + buffer_.size());
}

DiskWriter::int_type DiskWriter::overflow(int_type next) {
  if (!std::exchange(has_written_, true)) set_direct(true);
  if (!write_buffer()) return traits_type::eof();
  if (next != traits_type::eof()) sputc(traits_type::to_char_type(next));
  return traits_type::not_eof(next);
}

bool DiskWriter::finish() {
  if (is_direct_) set_direct(false);  // A direct write must be of whole blocks.
  if (write_buffer()) return true;
  errno = failure_;
  return false;
}

bool DiskWriter::write_buffer() {
  const char* next = pbase();
  while (next < pptr() && failure_ == 0) {
    const ssize_t written = ::write(descriptor_, next, static_cast<size_t>(pptr() - next));
    if (written >= 0) {
      next += written;
    } else if (errno == EINTR) {
      continue;
    } else if (is_direct_) {
      set_direct(false);  // Some file systems refuse only now. Any other fault shows again.
    } else {
      failure_ = errno;
    }
  }
  setp(pbase(), epptr());
  return failure_ == 0;
}

void DiskWriter::set_direct(bool is_direct) {
  ::fcntl(descriptor_, F_SETFL, is_direct ? O_DIRECT : 0);
  is_direct_ = is_direct;
}

}  // namespace graft
