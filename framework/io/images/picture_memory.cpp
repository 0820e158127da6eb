#include "framework/io/images/picture_memory.h"

#include <condition_variable>
#include <mutex>

namespace graft::images {
namespace {

// Enough for two 12-megapixel photos. A picture that needs more is decoded alone.
constexpr int64_t shared_bytes = 80'000'000;

struct Claims {
  std::mutex mutex;
  std::condition_variable released;
  int64_t bytes = 0;
};

Claims& claims() {
  static Claims all;
  return all;
}

}  // namespace

PictureMemory::PictureMemory(int64_t bytes) : bytes_(bytes) {
  Claims& all = claims();
  std::unique_lock lock(all.mutex);
  all.released.wait(lock, [&] { return all.bytes == 0 || all.bytes + bytes_ <= shared_bytes; });
  all.bytes += bytes_;
}

PictureMemory::~PictureMemory() {
  Claims& all = claims();
  const std::lock_guard lock(all.mutex);
  all.bytes -= bytes_;
  all.released.notify_all();
}

}  // namespace graft::images
