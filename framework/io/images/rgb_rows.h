#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "framework/io/blob.h"
#include "framework/io/images/decoder.h"

namespace graft::images {

/// A file's rows in RGB, as they are stored.
class RgbRows {
 public:
  /// `shrink` is as for `Decoder::start`. With a background, which is a grey, the picture is laid on it.
  /// Without one its alpha is dropped, as Pillow does. The file must outlive this.
  RgbRows(const Blob& file, int shrink, std::optional<uint8_t> background = std::nullopt);

  ImageSize size() const { return layout_.size; }

  /// Valid until the next call.
  const uint8_t* next();

  void skip_rest();

  /// A stencil has one colour and is drawn only in its alpha channel, as many icons and signatures are. If
  /// this is one, gives a background on which it shows. Reads as many more rows as it takes to know.
  std::optional<uint8_t> stencil_background();

 private:
  bool has_next() const { return rows_read_ < layout_.size.height; }
  void watch_for_stencil(const uint8_t* rgba);
  void remove_alpha(const uint8_t* rgba);

  const Blob& file_;
  std::unique_ptr<Decoder> decoder_;
  RowLayout layout_;
  std::optional<uint8_t> background_;
  int64_t rows_read_ = 0;
  int64_t unreleased_pixels_ = 0;
  std::vector<uint8_t> row_;

  std::array<uint8_t, 4> first_pixel_{};
  bool colour_varies_ = false;
  bool alpha_varies_ = false;
};

}  // namespace graft::images
