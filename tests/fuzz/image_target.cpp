#include "tests/fuzz/image_target.h"

#include "framework/base/error.h"
#include "framework/io/images/image_file.h"
#include "tests/support/image_files.h"

namespace graft::test {
namespace {

// A mutated header can claim a picture that takes seconds to decode.
constexpr int64_t most_fuzzed_pixels = 100'000;

void parse_image(const std::string& input) {
  const ImageFile file(Blob("image", std::vector(input.begin(), input.end())));
  if (file.size().width * file.size().height > most_fuzzed_pixels) return;
  file.check();
  try {
    const Resize resize{.size = {3, 2}, .filter = ResizeFilter::bicubic};
    if (file.decode(resize) != resized(file.decode(), resize))
      throw InternalError("resizing while decoding changes no pixel");
    file.decode(resize, Decoding::quick);
  } catch (const Error& error) {
    throw InternalError(std::string("a file that passes its check must decode: ") + error.what());
  }
}

}  // namespace

FuzzTarget image_target() {
  const Image image = gradient_image({18, 9});
  const Image four_channels{.size = {3, 4}, .pixels = noise_image({4, 4}).pixels};
  return {.name = "image",
          .parse = parse_image,
          .examples = {jpeg_file(image, {.orientation = 6}), jpeg_file(image, {.progressive = true}),
                       jpeg_file(four_channels, {.given = JCS_CMYK, .stored = JCS_YCCK}),
                       png_file(image, {.orientation = 3}),
                       png_file(four_channels, {.type = PNG_COLOR_TYPE_RGBA, .interlaced = true}),
                       webp_file(image, {.orientation = 8}), webp_file(image, {.lossless = false})}};
}

}  // namespace graft::test
