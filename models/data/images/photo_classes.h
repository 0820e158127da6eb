#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/data/images/photo_dataset.h"
#include "models/data/images/photo_listing.h"

// What the folders in a folder of photos stand for: its parts, and their classes.

namespace graft {

/// The paths of a source's parts. Those that it lacks are empty.
struct PhotoParts {
  std::string train;  ///< The source itself, if it is not divided.
  std::string valid;
  std::string test;
};

/// A source is divided if it has train/ beside a part such as valid/ or test/, or no other folder of photos.
/// Otherwise "train" is a class like "bus".
PhotoParts find_parts(const std::string& source, PhotoFinder& finder, std::vector<std::string>& notes);

struct PhotoClass {
  std::string name;  ///< With its accents composed, as macOS and other systems store them differently.
  std::string folder;
  std::vector<std::string> photos;
};

/// The folder's subfolders that hold photos, in the order of their names. Throws if there are none.
std::vector<PhotoClass> find_classes(const std::string& folder, PhotoFinder& finder,
                                     std::vector<std::string>& notes);

/// Labels each photo with the place of its class among `names`, in which case and spacing may differ. Throws
/// at a class that is not among them. `owner` says whose names they are.
PhotoFiles labelled(const std::vector<PhotoClass>& classes, const std::vector<std::string>& names,
                    const std::string& owner);

/// Removes a random share of the photos, and returns them. A class's last photo stays, or the model could
/// never learn that class.
PhotoFiles hold_out(PhotoFiles& photos, double share, uint64_t seed);

}  // namespace graft
