#include "models/data/images/image_steps.h"

#include <algorithm>
#include <cmath>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/text.h"

namespace graft {
namespace {

constexpr size_t byte_values = 256;

/// The input for each value of one channel's byte.
std::array<float, byte_values> normalised_bytes(const ImageSteps& steps, int64_t channel) {
  const auto mean = static_cast<float>(steps.mean[channel]);
  const auto deviation = static_cast<float>(steps.deviation[channel]);
  std::array<float, byte_values> inputs{};
  for (size_t byte = 0; byte < byte_values; ++byte) {
    const auto rescaled = static_cast<float>(static_cast<double>(byte) * steps.rescale);
    inputs[byte] = (rescaled - mean) / deviation;
  }
  return inputs;
}

/// Where a resized picture goes in the input.
struct Placement {
  int64_t left = 0;
  int64_t top = 0;
  bool is_mirrored = false;
};

std::vector<float> normalised(const ImageSteps& steps, const Image& picture, const Placement& place) {
  const int64_t area = steps.size.width * steps.size.height;
  const int64_t width = picture.size.width;
  std::vector<float> inputs;
  inputs.reserve(Image::channels * area);
  for (int64_t channel = 0; channel < Image::channels; ++channel) {
    const std::array<float, byte_values> input_for = normalised_bytes(steps, channel);
    inputs.insert(inputs.end(), area, /*black=*/input_for[0]);
    for (int64_t y = 0; y < picture.size.height; ++y) {
      const uint8_t* const bytes = &picture.pixels[y * width * Image::channels + channel];
      float* const row = &inputs[channel * area + (place.top + y) * steps.size.width + place.left];
      for (int64_t x = 0; x < width; ++x) row[x] = input_for[bytes[x * Image::channels]];
      if (place.is_mirrored) std::reverse(row, row + width);
    }
  }
  return inputs;
}

ImageSize resized_size(const ImageSteps& steps, ImageSize picture) {
  if (steps.fit == ImageSteps::Fit::none) return picture;
  if (steps.fit == ImageSteps::Fit::stretch) return steps.resized;
  const int64_t shorter = std::min(picture.width, picture.height);
  const int64_t wanted = steps.resized.width;
  return {.width = picture.width * wanted / shorter, .height = picture.height * wanted / shorter};
}

/// The pixels before the centre, along an axis that has `spare` more than the centre. Negative for padding.
int64_t margin(const ImageSteps& steps, int64_t spare) {
  const double half = static_cast<double>(spare) / 2;
  if (!steps.centres_on_even_pixel) return static_cast<int64_t>(std::floor(half));
  return spare < 0 ? spare / 2 : static_cast<int64_t>(std::nearbyint(half));
}

struct Centre {
  Resize resize;
  Placement place;
};

void require_sound(const ImageSteps& steps) {
  if (!steps.are_sound()) throw Error("the image steps have a size or a deviation that is out of range");
}

Centre centre_of(const ImageSteps& steps, ImageSize picture) {
  require_sound(steps);
  if (picture.width < 1 || picture.height < 1)
    throw Error(text("a picture cannot have ", picture.width, " by ", picture.height, " pixels"));
  const ImageSize size = resized_size(steps, picture);
  const int64_t left = margin(steps, size.width - steps.size.width);
  const int64_t top = margin(steps, size.height - steps.size.height);
  const ImageRegion kept{.left = std::max<int64_t>(left, 0),
                         .top = std::max<int64_t>(top, 0),
                         .width = std::min(size.width, steps.size.width),
                         .height = std::min(size.height, steps.size.height)};
  return {.resize = {.size = size, .filter = steps.filter, .keep = kept},
          .place = {.left = kept.left - left, .top = kept.top - top}};
}

/// A box of about the input's shape.
ImageRegion random_box(ImageSize input, ImageSize picture, uint64_t key) {
  // Training from scratch goes down to 8%, but such a part often misses the subject, and a short run suffers.
  constexpr double least_area = 0.35;
  constexpr double most_stretch = 4.0 / 3;
  const auto whole_width = static_cast<double>(picture.width);
  const auto whole_height = static_cast<double>(picture.height);

  const double area = whole_width * whole_height * std::lerp(least_area, 1.0, random_uniform(key, 0));
  const double stretch = std::pow(most_stretch, std::lerp(-1.0, 1.0, random_uniform(key, 1)));
  const double aspect = stretch * static_cast<double>(input.width) / static_cast<double>(input.height);
  const double width = std::sqrt(area * aspect);
  const double height = std::sqrt(area / aspect);
  const double shrink_to_fit = std::min({1.0, whole_width / width, whole_height / height});

  ImageRegion box{.width = std::clamp<int64_t>(std::llround(width * shrink_to_fit), 1, picture.width),
                  .height = std::clamp<int64_t>(std::llround(height * shrink_to_fit), 1, picture.height)};
  box.left = static_cast<int64_t>(random_bits(key, 2) % (picture.width - box.width + 1));
  box.top = static_cast<int64_t>(random_bits(key, 3) % (picture.height - box.height + 1));
  return box;
}

}  // namespace

bool ImageSteps::are_sound() const {
  const auto is_in_range = [](ImageSize sides) {
    return std::min(sides.width, sides.height) >= 1 && std::max(sides.width, sides.height) <= longest_side;
  };
  const auto is_finite = [](float input) { return std::isfinite(input); };
  for (int64_t channel = 0; channel < Image::channels; ++channel) {
    if (!std::ranges::all_of(normalised_bytes(*this, channel), is_finite)) return false;
  }
  const bool are_known =
      fit <= Fit::none && filter >= ResizeFilter::nearest && filter <= ResizeFilter::hamming;
  return are_known && is_in_range(size) && (fit == Fit::none || is_in_range(resized));
}

std::vector<float> image_inputs(const ImageSteps& steps, const ImageFile& picture) {
  const Centre centre = centre_of(steps, picture.size());
  return normalised(steps, picture.decode(centre.resize), centre.place);
}

std::vector<float> image_inputs(const ImageSteps& steps, const Image& picture) {
  const Centre centre = centre_of(steps, picture.size);
  return normalised(steps, resized(picture, centre.resize), centre.place);
}

std::vector<float> random_image_inputs(const ImageSteps& steps, const ImageFile& picture, uint64_t key) {
  require_sound(steps);
  const ImageRegion box = random_box(steps.size, picture.size(), stream_key(key, "box"));
  const Image part =
      picture.decode({.size = steps.size, .filter = steps.filter, .box = box}, Decoding::quick);
  return normalised(steps, part, {.is_mirrored = stream_key(key, "mirror") % 2 == 1});
}

}  // namespace graft
