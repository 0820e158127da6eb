#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "framework/io/blob.h"
#include "framework/io/file_error.h"
#include "framework/io/images/image.h"
#include "framework/io/images/orientation.h"

namespace graft::images {

/// What a decoder's rows hold.
struct RowLayout {
  ImageSize size;
  bool has_alpha = false;  ///< RGBA, and else RGB.

  int64_t channels() const { return Image::channels + (has_alpha ? 1 : 0); }
  int64_t row_bytes() const { return size.width * channels(); }
};

/// Reads one file once, from its top row to its bottom row as they are stored. The file must outlive it.
class Decoder {
 public:
  Decoder() = default;
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  virtual ~Decoder() = default;

  virtual ImageSize size() const = 0;
  virtual Notes notes() const = 0;

  /// Comes before the rows. A format that saves work by it makes each side `shrink` times shorter: 1, 2, 4
  /// or 8.
  virtual RowLayout start(int shrink) = 0;

  /// Valid until the next call. Once the last row is read, the file is known to be whole.
  virtual const uint8_t* next_row() = 0;
};

/// These read the header, and allocate nothing that grows with the picture.
std::unique_ptr<Decoder> open_jpeg(const Blob& file);
std::unique_ptr<Decoder> open_png(const Blob& file);
std::unique_ptr<Decoder> open_webp(const Blob& file);

/// Chooses among them by the file's first bytes.
std::unique_ptr<Decoder> open_decoder(const Blob& file);
bool has_decoder(std::string_view bytes);

constexpr const char* cut_short = "the file is cut short";

inline Error decoding_error(const Blob& file, std::string_view format, std::string_view cause) {
  return file_error(file.name(), "cannot decode this ", format, " image: ", cause);
}

}  // namespace graft::images
