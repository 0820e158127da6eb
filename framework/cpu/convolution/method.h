#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "framework/base/rounding.h"
#include "framework/ir/code.h"

/// Graft's own ways to compute a pass of a convolution along two axes, with one group.
namespace graft::cpu::convolution {

/// Channels are cut at multiples of this, the lanes of the widest vector.
inline constexpr int64_t channel_unit = 16;

struct Range {
  int64_t begin = 0;
  int64_t count = 0;

  int64_t end() const { return begin + count; }

  /// One of some about equal parts, counted from 0. It starts at a multiple of the unit, and holds at least
  /// one unit unless it is empty.
  Range part(int64_t index, int64_t parts, int64_t unit = 1) const {
    const int64_t units = count / unit;
    const auto start_of = [&](int64_t i) {
      const int64_t units_before = divide_up(units * i, parts);
      return units_before >= units ? count : units_before * unit;
    };
    return {.begin = begin + start_of(index), .count = start_of(index + 1) - start_of(index)};
  }
};

/// A range in about equal blocks.
class Blocks {
 public:
  Blocks(Range whole, int64_t most, int64_t unit)
      : whole_(whole), count_(divide_up(whole.count, most)), unit_(unit) {}

  int64_t count() const { return count_; }
  /// The one after the last is empty.
  Range operator[](int64_t i) const { return whole_.part(i, count_, unit_); }

 private:
  Range whole_;
  int64_t count_;
  int64_t unit_;
};

/// A batch of images, as [sample, row, column, channel].
struct Images {
  float* data = nullptr;
  int64_t samples = 0;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  /// It lies as [sample, channel, row, column] instead. Only the direct method reads that.
  bool is_planar = false;

  /// Counted through all samples.
  int64_t rows() const { return samples * height; }
  int64_t pixels() const { return rows() * width; }
  int64_t elements() const { return pixels() * channels; }
  int64_t channel_stride() const { return is_planar ? height * width : 1; }
  int64_t pixel_stride() const { return is_planar ? 1 : channels; }
  int64_t row_stride() const { return width * pixel_stride(); }
  int64_t sample_stride() const { return height * width * channels; }
};

/// How the filter moves along one axis of the image.
struct Window {
  int64_t taps = 0;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  ///< Before the image.
};

/// A pass of a convolution over some samples. It writes one of its three arrays.
struct Operands {
  ir::Engine pass = ir::Engine::convolution;
  Images image;
  Images features;
  float* filter = nullptr;  ///< [channel of the features, channel of the image, row, column]
  Window down;
  Window across;

  Operands with_samples(int64_t samples) const {
    Operands part = *this;
    part.image.samples = part.features.samples = samples;
    return part;
  }
  int64_t taps() const { return down.taps * across.taps; }
  bool has_strides() const { return down.stride > 1 || across.stride > 1; }
  int64_t filter_elements() const { return features.channels * image.channels * taps(); }
  bool writes_image() const { return pass == ir::Engine::convolution_to_image; }
  bool writes_filter() const { return pass == ir::Engine::convolution_to_filter; }
  /// The images whose pixels the pass goes through, and those in which it looks at a window for each.
  const Images& outputs() const { return writes_image() ? image : features; }
  const Images& inputs() const { return writes_image() ? features : image; }
};

/// The part of a pass that one thread takes.
struct Share {
  Range rows;     ///< Of the outputs, counted through all samples.
  Range outputs;  ///< Their channels.
  Range inputs;   ///< Channels too. Only the filter's gradient may leave some out.

  bool is_empty() const { return rows.count == 0 || outputs.count == 0 || inputs.count == 0; }
};

inline Share whole_share(const Operands& sizes) {
  return {.rows = {.count = sizes.outputs().rows()},
          .outputs = {.count = sizes.outputs().channels},
          .inputs = {.count = sizes.inputs().channels}};
}

/// Computes a pass, for any share and for at most the samples that it was made for.
class Runner {
 public:
  Runner() = default;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  virtual ~Runner() = default;

  /// Overwrites the share's part of the result. False if the direct method must do that again, because some
  /// of it is NaN or infinite. The scratch memory starts on a cache line.
  virtual bool run(const Operands& operands, const Share& share, float* scratch) const = 0;

  int64_t scratch_floats = 0;
};

/// For the estimates: the time to multiply so many elements of A, each by a row of B. Narrow rows wait for
/// their loads.
inline double panel_microseconds(int64_t elements, int64_t columns) {
  constexpr double for_multiply_add = 1.35e-5;
  constexpr int64_t narrowest = 28;
  return for_multiply_add *
         static_cast<double>(elements * std::max(round_up(columns, channel_unit), narrowest));
}

struct Method {
  const char* name = nullptr;  ///< As plans show it.
  /// Within a sample, a share starts at a multiple of this many rows.
  int64_t band_rows = 1;
  /// An estimate, for one core.
  double (*microseconds)(const Operands& sizes, const Share& share) = nullptr;
  std::unique_ptr<Runner> (*make_runner)(const Operands& sizes) = nullptr;
};

}  // namespace graft::cpu::convolution
