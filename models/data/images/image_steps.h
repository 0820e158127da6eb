#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "framework/io/images/image.h"
#include "framework/io/images/image_file.h"

namespace graft {

/// How a picture of any size becomes a model's input: it is resized, its centre is cut out, and its colours
/// are normalised. With a pretrained model's steps, that equals what its own library does with Pillow.
struct ImageSteps {
  /// No side of `size` or `resized` is longer. One such input takes 200 MB.
  static constexpr int64_t longest_side = 4096;

  enum class Fit : uint8_t {
    shorter_side,  ///< The picture keeps its shape. `resized` is square, and gives its shorter side.
    stretch,       ///< It gets just the size `resized`.
    none,          ///< It keeps its size.
  };

  ImageSize size;  ///< Of the centre that the model sees. Where the picture does not fill it, it is black.
  Fit fit = Fit::shorter_side;
  ImageSize resized;
  ResizeFilter filter = ResizeFilter::bilinear;
  /// Where the centre lies between two pixels, timm takes the even one, and transformers the first.
  bool centres_on_even_pixel = false;

  // The model sees (byte * rescale - mean) / deviation, for red, green and blue.
  double rescale = 1.0 / 255;
  std::array<double, Image::channels> mean{0, 0, 0};
  std::array<double, Image::channels> deviation{1, 1, 1};

  /// Of one input: channels, height and width.
  std::vector<int64_t> dims() const { return {Image::channels, size.height, size.width}; }
  /// Whether the sizes are in range, and every input is finite.
  bool are_sound() const;
  bool operator==(const ImageSteps&) const = default;
};

/// A model's input for this picture, of `steps.dims()`.
std::vector<float> image_inputs(const ImageSteps& steps, const ImageFile& picture);
std::vector<float> image_inputs(const ImageSteps& steps, const Image& picture);

/// The same for a random part of the picture, which is mirrored half of the time. The key decides how.
std::vector<float> random_image_inputs(const ImageSteps& steps, const ImageFile& picture, uint64_t key);

}  // namespace graft
