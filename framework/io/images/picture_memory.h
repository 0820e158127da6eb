#pragma once

#include <cstdint>

namespace graft::images {

/// A claim on memory for a whole picture, which progressive JPEG, interlaced PNG and WebP need. It waits
/// while other threads hold too much, so that the peak does not grow with their number. A thread holds one at
/// a time.
class PictureMemory {
 public:
  explicit PictureMemory(int64_t bytes);
  PictureMemory(const PictureMemory&) = delete;
  PictureMemory& operator=(const PictureMemory&) = delete;
  ~PictureMemory();

 private:
  int64_t bytes_;
};

}  // namespace graft::images
