#include "framework/io/images/image_file.h"

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/images/decoder.h"
#include "framework/io/images/orientation.h"
#include "framework/io/images/resizer.h"
#include "framework/io/images/rgb_rows.h"

namespace graft {
namespace {

using images::Orientation;
using images::RgbRows;

// Buffers and resizing weights grow with a side, even if the other is one pixel.
constexpr int64_t longest_image_side = 1'000'000;

constexpr int largest_shrink = 8;

/// The most by which the box can shrink and still have a pixel for each of the result's.
int shrink_for(const Resize& resize, ImageSize picture) {
  const int64_t width = resize.box ? resize.box->width : picture.width;
  const int64_t height = resize.box ? resize.box->height : picture.height;
  const int64_t spare = std::min(width / resize.size.width, height / resize.size.height);
  int shrink = largest_shrink;
  while (shrink > 1 && shrink > spare) shrink /= 2;
  return shrink;
}

/// What `read` makes of the file's rows. A stencil is known only by its last row, and is then read again.
Image read_visibly(const Blob& file, int shrink, const std::function<Image(RgbRows&)>& read) {
  std::optional<uint8_t> background;
  {
    RgbRows rows(file, shrink);
    Image image = read(rows);
    background = rows.stencil_background();
    if (!background) return image;
  }
  RgbRows rows(file, shrink, background);
  return read(rows);
}

}  // namespace

bool is_image(std::string_view bytes) { return images::has_decoder(bytes); }

ImageFile::ImageFile(Blob file) : file_(std::move(file)) {
  const std::unique_ptr<images::Decoder> decoder = images::open_decoder(file_);
  stored_size_ = decoder->size();
  const auto [width, height] = stored_size_;
  if (width * height > most_image_pixels || std::max(width, height) > longest_image_side) {
    throw file_error(file_.name(), "the image has ", width, "x", height, " pixels; the limit is ",
                     most_image_pixels, " in all, and ", longest_image_side, " a side");
  }
  orientation_ = images::orientation_number(decoder->notes());
}

ImageSize ImageFile::size() const { return Orientation::numbered(orientation_).turned(stored_size_); }

Image ImageFile::decode() const {
  Image stored = read_visibly(file_, 1, [](RgbRows& rows) {
    Image image{.size = rows.size()};
    const int64_t row_bytes = image.size.width * Image::channels;
    image.pixels.reserve(image.size.height * row_bytes);
    for (int64_t y = 0; y < image.size.height; ++y) {
      const uint8_t* row = rows.next();
      image.pixels.insert(image.pixels.end(), row, row + row_bytes);
    }
    return image;
  });
  return Orientation::numbered(orientation_).upright(std::move(stored));
}

Image ImageFile::decode(const Resize& resize, Decoding decoding) const {
  images::require_fit(resize, size(), file_.name());
  const int shrink = decoding == Decoding::quick ? shrink_for(resize, size()) : 1;
  const Orientation orientation = Orientation::numbered(orientation_);
  return read_visibly(file_, shrink, [&](RgbRows& rows) {
    images::Resizer resizer({.size = rows.size(), .full_size = stored_size_, .orientation = orientation},
                            resize);
    while (!resizer.is_done()) resizer.add(rows.next());
    if (decoding == Decoding::exact) rows.skip_rest();  // Damage often shows only well below its place.
    return std::move(resizer).result();
  });
}

// Only decoding finds damage in a JPEG or WebP, as they have no checksums. Shrinking spares most of the rest.
void ImageFile::check() const { RgbRows(file_, largest_shrink).skip_rest(); }

}  // namespace graft
