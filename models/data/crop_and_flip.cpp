#include "models/data/crop_and_flip.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/text.h"

namespace graft {
namespace {

constexpr int64_t max_padding = 1 << 20;  // Beyond any image, and far from overflow.

/// Moves the values towards the end, or for a negative distance the start, and fills the gap.
void shift(std::span<float> values, int64_t distance, float background) {
  if (distance > 0) {
    std::fill(values.begin(), std::shift_right(values.begin(), values.end(), distance), background);
  } else {
    std::fill(std::shift_left(values.begin(), values.end(), -distance), values.end(), background);
  }
}

class CropAndFlip final : public Dataset {
 public:
  CropAndFlip(SharedDataset images, CropAndFlipOptions options)
      : images_(std::move(images)), options_(std::move(options)) {
    const Field field = Batch(*images_)[options_.field].field;
    if (field.type != ElementType::f32 || field.dims.size() != 3) {
      throw Error(text("crop_and_flip: the field '", field.name, "' does not hold f32 images of [C, H, W]"));
    }
    if (options_.padding < 0 || options_.padding > max_padding) {
      throw Error(text("crop_and_flip: the padding cannot be ", options_.padding));
    }
  }

  int64_t size() const override { return images_->size(); }
  std::vector<Field> fields() const override { return images_->fields(); }

  void fill(Batch& batch, std::span<const int64_t> samples, uint64_t key) const override {
    images_->fill(batch, samples, key);
    const std::span<float> pixels = batch.floats(options_.field);
    const std::vector<int64_t>& dims = batch[options_.field].dims;
    const int64_t channels = dims[1];
    const int64_t height = dims[2];
    const int64_t width = dims[3];
    const int64_t area = height * width;
    const uint64_t own_key = stream_key(key, "crop_and_flip");
    for (int64_t plane = 0; plane < batch.size() * channels; ++plane) {
      const int64_t sample = samples[plane / channels];
      move_plane(pixels.subspan(plane * area, area), width, random_bits(own_key, sample));
    }
  }

 private:
  void move_plane(std::span<float> plane, int64_t width, uint64_t key) const {
    const auto offset = [&](uint64_t draw) {
      const uint64_t choices = 2 * options_.padding + 1;
      return static_cast<int64_t>(random_bits(key, draw) % choices) - options_.padding;
    };
    const int64_t down = offset(0);
    const int64_t across = offset(1);
    const bool mirror = options_.flip && random_bits(key, 2) % 2 == 1;

    shift(plane, down * width, options_.background);
    for (size_t start = 0; start < plane.size(); start += width) {
      const std::span<float> row = plane.subspan(start, width);
      shift(row, across, options_.background);
      if (mirror) std::ranges::reverse(row);
    }
  }

  SharedDataset images_;
  CropAndFlipOptions options_;
};

}  // namespace

SharedDataset crop_and_flip(SharedDataset images, CropAndFlipOptions options) {
  return std::make_shared<CropAndFlip>(std::move(images), std::move(options));
}

}  // namespace graft
