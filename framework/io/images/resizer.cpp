#include "framework/io/images/resizer.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <tuple>
#include <utility>

#include "framework/io/file_error.h"
#include "framework/io/images/weighted_sums.h"

namespace graft::images {
namespace {

ImageRegion all_of(ImageSize size) { return {.width = size.width, .height = size.height}; }

void require_inside(const ImageRegion& region, ImageSize size, std::string_view name) {
  const bool fits_across = region.left >= 0 && region.width > 0 && region.width <= size.width - region.left;
  const bool fits_down = region.top >= 0 && region.height > 0 && region.height <= size.height - region.top;
  if (fits_across && fits_down) return;
  throw file_error(name, "cannot take ", region.width, "x", region.height, " pixels at (", region.left, ", ",
                   region.top, ") from ", size.width, "x", size.height);
}

/// The rule of Pillow 13. Older versions go across first, unless a picture is 100 times as tall as wide.
bool pillow_goes_down_first(ImageSize from, ImageSize to) {
  const int64_t rows_lost = from.height - to.height;
  const int64_t columns_lost = from.width - to.width;
  return rows_lost > 0 && rows_lost > 2 * columns_lost;
}

/// The taps across and down the upright picture.
std::pair<Taps, Taps> upright_taps(const StoredRows& source, const Resize& resize) {
  const ImageSize size = source.orientation.turned(source.size);
  const ImageSize full_size = source.orientation.turned(source.full_size);
  const ImageRegion box = resize.box.value_or(all_of(full_size));
  const ImageRegion keep = resize.keep.value_or(all_of(resize.size));
  const double x_scale = static_cast<double>(size.width) / static_cast<double>(full_size.width);
  const double y_scale = static_cast<double>(size.height) / static_cast<double>(full_size.height);
  const Stretch across{.source_length = size.width,
                       .box_start = x_scale * static_cast<double>(box.left),
                       .box_length = x_scale * static_cast<double>(box.width),
                       .result_length = resize.size.width,
                       .first_kept = keep.left,
                       .kept = keep.width};
  const Stretch down{.source_length = size.height,
                     .box_start = y_scale * static_cast<double>(box.top),
                     .box_length = y_scale * static_cast<double>(box.height),
                     .result_length = resize.size.height,
                     .first_kept = keep.top,
                     .kept = keep.height};
  return {taps_of(across, resize.filter), taps_of(down, resize.filter)};
}

}  // namespace

void require_fit(const Resize& resize, ImageSize picture, std::string_view name) {
  const auto [width, height] = resize.size;
  const ImageRegion keep = resize.keep.value_or(all_of(resize.size));
  if (std::min(width, height) < 1 || std::max(width, height) > std::numeric_limits<int32_t>::max())
    throw file_error(name, "cannot resize to ", width, "x", height);
  require_inside(resize.box.value_or(all_of(picture)), picture, name);
  require_inside(keep, resize.size, name);
  if (keep.width * keep.height > most_image_pixels)
    throw file_error(name, "cannot resize to ", keep.width, "x", keep.height, ": the limit is ",
                     most_image_pixels, " pixels");
}

Resizer::Resizer(const StoredRows& source, const Resize& resize) : orientation_(source.orientation) {
  std::tie(across_, down_) = upright_taps(source, resize);
  goes_down_first_ = pillow_goes_down_first(orientation_.turned(source.size), resize.size);
  if (orientation_.transposes) {
    std::swap(across_, down_);
    goes_down_first_ = !goes_down_first_;
  }
  if (orientation_.mirrors_columns) across_ = mirrored(std::move(across_), source.size.width);
  if (orientation_.mirrors_rows) down_ = mirrored(std::move(down_), source.size.height);

  const int64_t first_column = across_.windows.front().first;
  for (Window& window : across_.windows) window.first -= first_column;
  unused_bytes_ = first_column * Image::channels;
  used_bytes_ = across_.windows.back().end() * Image::channels;
  wide_row_.resize(used_bytes_ + row_slack);

  result_.size = {.width = std::ssize(across_.windows), .height = std::ssize(down_.windows)};
  const int64_t result_row_bytes = result_.size.width * Image::channels;
  result_.pixels.resize(result_.size.height * result_row_bytes + row_slack);

  held_bytes_ = goes_down_first_ ? used_bytes_ : result_row_bytes;
  held_count_ = std::ranges::max(down_.windows, {}, &Window::count).count;
  held_.resize(held_count_ * (held_bytes_ + row_slack));
}

uint8_t* Resizer::held_row(int64_t y) { return &held_[y % held_count_ * (held_bytes_ + row_slack)]; }

void Resizer::add(const uint8_t* row) {
  const int64_t y = rows_added_++;
  if (is_done() || y < down_.windows[rows_made_].first) return;
  if (goes_down_first_) {
    std::memcpy(held_row(y), row + unused_bytes_, used_bytes_);
  } else {
    std::memcpy(wide_row_.data(), row + unused_bytes_, used_bytes_);  // The caller's row has no slack.
    sum_across(wide_row_.data(), across_, held_row(y));
  }
  while (!is_done() && down_.windows[rows_made_].end() <= rows_added_) make_row(down_.windows[rows_made_]);
}

void Resizer::make_row(const Window& window) {
  window_rows_.clear();
  for (int64_t y = window.first; y < window.end(); ++y) window_rows_.push_back(held_row(y));
  const int32_t* weights = down_.weights.data() + window.first_weight;
  uint8_t* row = &result_.pixels[rows_made_ * result_.size.width * Image::channels];
  sum_down(window_rows_, weights, held_bytes_, goes_down_first_ ? wide_row_.data() : row);
  if (goes_down_first_) sum_across(wide_row_.data(), across_, row);
  ++rows_made_;
}

Image Resizer::result() && {
  result_.pixels.resize(result_.pixels.size() - row_slack);
  return orientation_.upright(std::move(result_));
}

}  // namespace graft::images
