#include "framework/io/images/image.h"

#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "framework/io/images/resizer.h"

namespace graft {

Image resized(const Image& image, const Resize& resize) {
  images::require_fit(resize, image.size, "resize");
  const int64_t row_bytes = image.size.width * Image::channels;
  if (std::ssize(image.pixels) != image.size.height * row_bytes)
    throw Error(text("resize: ", image.pixels.size(), " bytes are not ", image.size.width, "x",
                     image.size.height, " RGB pixels"));

  images::Resizer resizer({.size = image.size, .full_size = image.size}, resize);
  for (int64_t y = 0; !resizer.is_done(); ++y) resizer.add(&image.pixels[y * row_bytes]);
  return std::move(resizer).result();
}

}  // namespace graft
