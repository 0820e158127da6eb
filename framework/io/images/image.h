#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace graft {

/// A larger picture is refused before it is decoded. This admits the photos of 200-megapixel phones.
constexpr int64_t most_image_pixels = 250'000'000;

/// In pixels.
struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const ImageSize&) const = default;
};

/// A picture in 8-bit RGB.
struct Image {
  static constexpr int64_t channels = 3;

  ImageSize size;
  std::vector<uint8_t> pixels;  ///< [height, width, channels], from the top left.

  bool operator==(const Image&) const = default;
};

/// A rectangle of pixels in a picture.
struct ImageRegion {
  int64_t left = 0;
  int64_t top = 0;
  int64_t width = 0;
  int64_t height = 0;
};

/// Pillow's filters, with the numbers that it and the `resample` of a model folder give them.
enum class ResizeFilter { nearest = 0, lanczos = 1, bilinear = 2, bicubic = 3, box = 4, hamming = 5 };

/// Pillow's `resize(size, filter, box).crop(keep)`. Only the pixels that are kept are computed.
struct Resize {
  ImageSize size;
  ResizeFilter filter = ResizeFilter::bilinear;
  std::optional<ImageRegion> box;   ///< The part of the picture that is stretched to `size`. By default all.
  std::optional<ImageRegion> keep;  ///< The part of the result that is wanted, inside `size`. By default all.
};

/// Equals the result of Pillow 13 bit for bit.
Image resized(const Image& image, const Resize& resize);

}  // namespace graft
