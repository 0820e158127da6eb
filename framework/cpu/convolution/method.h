#pragma once

#include <cstdint>

#include "framework/base/rounding.h"

/// Graft's own ways to compute a pass of a convolution along two axes, with one group and no dilation.
namespace graft::cpu::convolution {

/// The methods take whole vectors of channels, so they need as many as the widest has lanes.
inline constexpr int64_t fewest_channels = 16;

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

  int64_t pixels() const { return samples * height * width; }
  int64_t row_stride() const { return width * channels; }
  int64_t sample_stride() const { return height * row_stride(); }
};

/// How the filter moves along one axis of the image.
struct Window {
  int64_t taps = 0;
  int64_t stride = 1;
  int64_t padding = 0;  ///< Before the image.
};

/// A slice of a convolution. A pass writes one of its three arrays.
struct Operands {
  Images image;
  Images features;
  float* filter = nullptr;  ///< [channel of the features, channel of the image, row, column]
  Window down;
  Window across;

  int64_t taps() const { return down.taps * across.taps; }
  bool has_strides() const { return down.stride > 1 || across.stride > 1; }
  int64_t filter_elements() const { return features.channels * image.channels * taps(); }
};

/// One of the threads that work on a slice together.
struct Worker {
  int64_t index = 0;
  int64_t team = 1;
  float* scratch = nullptr;  ///< Its own. It starts on a cache line.
  float* kept = nullptr;     ///< Only to read: what `Method::prepare` has left.
};

class Method {
 public:
  explicit Method(const char* name_in_plans) : name(name_in_plans) {}
  Method(const Method&) = delete;
  Method& operator=(const Method&) = delete;
  virtual ~Method() = default;

  /// Once before all slices, if the method keeps anything.
  virtual void prepare(const Operands& /*operands*/, float* /*kept*/) const {}
  /// Overwrites the worker's share of the result. False if any of that is NaN or infinite: a direct
  /// convolution may then give something else.
  virtual bool run(const Operands& operands, const Worker& worker) const = 0;

  const char* name;
  int64_t kept_floats = 0;
  int64_t scratch_floats = 0;  ///< For each worker.
};

}  // namespace graft::cpu::convolution
