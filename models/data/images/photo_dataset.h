#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/data/dataset.h"
#include "models/data/images/image_steps.h"
#include "models/data/open_data.h"

namespace graft {

struct PhotoFiles {
  std::vector<std::string> paths;
  std::vector<int32_t> labels;  ///< One for each path, or none.
};

struct CheckedPhotos {
  uint64_t fingerprint = 0;  ///< Of the files' bytes, in their order.
  int64_t median_side = 0;   ///< Of their shorter sides.
};

/// Reads every file to its end. Throws an error that names several, if they are damaged or too large.
CheckedPhotos check_photos(const std::vector<std::string>& paths, const DataOptions& options);

struct PhotoLoading {
  ImageSteps steps;
  bool crops_at_random = false;
  int threads = 0;  ///< As in `GraphOptions`.
};

/// Keeps only the paths, and decodes a photo whenever a batch needs it.
///
/// A batch is decoded between two steps, by the threads that compute the steps. A thread of its own would
/// either exceed the budget or leave a core idle. The disk does work ahead: it reads the next batch's files
/// during a step.
SharedDataset photo_dataset(PhotoFiles files, const PhotoLoading& loading);

}  // namespace graft
