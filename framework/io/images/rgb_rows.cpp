#include "framework/io/images/rgb_rows.h"

#include <cstring>

namespace graft::images {
namespace {

constexpr int alpha_channel = 3;
constexpr uint8_t black = 0;
constexpr uint8_t white = 255;

// Pages of a mapped file count as the process's memory until they are released, and a photo as PNG has 25 MB.
constexpr int64_t pixels_between_releases = 500'000;

}  // namespace

RgbRows::RgbRows(const Blob& file, int shrink, std::optional<uint8_t> background)
    : file_(file), decoder_(open_decoder(file)), layout_(decoder_->start(shrink)), background_(background) {
  if (layout_.has_alpha) row_.resize(layout_.size.width * Image::channels);
}

const uint8_t* RgbRows::next() {
  unreleased_pixels_ += decoder_->size().width;
  if (unreleased_pixels_ > pixels_between_releases) {
    file_.release(file_.bytes());
    unreleased_pixels_ = 0;
  }

  const uint8_t* row = decoder_->next_row();
  ++rows_read_;
  if (!layout_.has_alpha) return row;
  watch_for_stencil(row);
  remove_alpha(row);
  return row_.data();
}

void RgbRows::skip_rest() {
  while (has_next()) next();
}

std::optional<uint8_t> RgbRows::stencil_background() {
  if (!layout_.has_alpha) return std::nullopt;
  while (has_next() && !colour_varies_) next();
  if (colour_varies_ || !alpha_varies_) return std::nullopt;
  const int brightness = (first_pixel_[0] + first_pixel_[1] + first_pixel_[2]) / 3;
  constexpr int too_pale_for_white = 192;
  return brightness < too_pale_for_white ? white : black;
}

void RgbRows::watch_for_stencil(const uint8_t* rgba) {
  if (rows_read_ == 1) std::memcpy(first_pixel_.data(), rgba, first_pixel_.size());
  for (int64_t x = 0; x < layout_.size.width && !colour_varies_; ++x, rgba += first_pixel_.size()) {
    colour_varies_ = std::memcmp(rgba, first_pixel_.data(), Image::channels) != 0;
    alpha_varies_ |= rgba[alpha_channel] != first_pixel_[alpha_channel];
  }
}

void RgbRows::remove_alpha(const uint8_t* rgba) {
  uint8_t* rgb = row_.data();
  for (int64_t x = 0; x < layout_.size.width; ++x, rgba += layout_.channels(), rgb += Image::channels) {
    std::memcpy(rgb, rgba, Image::channels);
    if (!background_) continue;
    const int alpha = rgba[alpha_channel];
    for (int channel = 0; channel < Image::channels; ++channel)
      rgb[channel] = static_cast<uint8_t>((rgb[channel] * alpha + *background_ * (255 - alpha) + 127) / 255);
  }
}

}  // namespace graft::images
