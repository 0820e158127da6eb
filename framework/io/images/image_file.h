#pragma once

#include <string>
#include <string_view>

#include "framework/io/blob.h"
#include "framework/io/images/image.h"

namespace graft {

/// Whether the bytes start as a JPEG, PNG or WebP file does. The rest may be damaged.
bool is_image(std::string_view bytes);

enum class Decoding {
  /// The pixels that Pillow gives.
  exact,
  /// For random crops of files that were checked. A JPEG or WebP that is to become much smaller is shrunk by
  /// 2, 4 or 8 as it is decoded, which changes its pixels a little. Rows below the crop are not read, so
  /// damage there goes unseen.
  quick,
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

  /// Gives `resized(decode(), resize)` in far less memory, as it resizes the rows while they are decoded.
  Image decode(const Resize& resize, Decoding decoding = Decoding::exact) const;

  /// Throws if `decode` would, in less time and memory.
  void check() const;

 private:
  Blob file_;
  ImageSize stored_size_;
  int orientation_ = 1;  ///< As EXIF numbers it.
};

}  // namespace graft
