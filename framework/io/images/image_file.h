#pragma once

#include <cstdint>
#include <string>

#include "framework/io/blob.h"
#include "framework/io/images/image.h"

namespace graft {

/// A larger picture is refused before it is decoded. This admits the photos of 200-megapixel phones.
constexpr int64_t most_image_pixels = 250'000'000;

enum class Decoding {
  exact,  ///< The pixels that Pillow gives.
  quick,  ///< A JPEG that is to be much smaller is shrunk by 2, 4 or 8 as it is decoded, which changes its
          ///< pixels a little.
};

/// A JPEG, PNG or WebP file, whatever its name. Sizes, regions and pixels are those of the upright picture,
/// as Pillow's `exif_transpose(image).convert("RGB")` gives it. Every error names the file, and any number of
/// threads may use one at once.
///
///   const Image photo = ImageFile("cat.jpg").decode({.size = {224, 224}});
class ImageFile {
 public:
  /// Reads only the header. Refuses other formats, and pictures of more than `most_image_pixels`.
  explicit ImageFile(Blob file);
  explicit ImageFile(const std::string& path) : ImageFile(Blob::map_file(path)) {}

  ImageSize size() const;

  Image decode() const;

  /// Gives `resized(decode(), resize)`, but resizes the rows as they are decoded, and may stop after the last
  /// one that it needs.
  Image decode(const Resize& resize, Decoding decoding = Decoding::exact) const;

  /// Throws if `decode` would, in less time and memory.
  void check() const;

 private:
  Blob file_;
  ImageSize stored_size_;
  int orientation_ = 1;  ///< As EXIF numbers it.
};

}  // namespace graft
