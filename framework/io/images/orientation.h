#pragma once

#include <string>
#include <string_view>

#include "framework/io/images/image.h"

namespace graft::images {

/// Cameras store pixels as the sensor lay, and note how to turn them. The mirrors come first, then the
/// transposition.
struct Orientation {
  bool mirrors_columns = false;
  bool mirrors_rows = false;
  bool transposes = false;

  /// From EXIF's number. One outside 1 to 8 changes nothing.
  static Orientation numbered(int number);

  /// The upright size of a stored one, and the other way round.
  ImageSize turned(ImageSize size) const { return transposes ? ImageSize{size.height, size.width} : size; }

  Image upright(Image stored) const;
};

/// The blocks of a file that may note its orientation. Either may be empty.
struct Notes {
  std::string exif;
  std::string xmp;
};

/// What EXIF data starts with in a JPEG. Other formats may leave it out.
constexpr std::string_view exif_signature{"Exif\0\0", 6};

/// EXIF's number for the orientation, or else XMP's, or else 1. Notes that make no sense count as absent.
int orientation_number(const Notes& notes);

}  // namespace graft::images
