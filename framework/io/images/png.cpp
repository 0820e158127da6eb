#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>
#include <optional>

#include <png.h>

#include "framework/io/images/decoder.h"
#include "framework/io/images/picture_memory.h"
#include "framework/io/images/png_notes.h"
#include "framework/runtime/buffer.h"

namespace graft::images {
namespace {

class PngDecoder : public Decoder {
 public:
  explicit PngDecoder(const Blob& file) : file_(file), unread_(file.bytes()) {}
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  void read_header() {
    png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning);
    info_ = png_create_info_struct(png_);
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] {
      png_set_read_fn(png_, this, on_read);
      png_set_user_limits(png_, PNG_UINT_31_MAX,
                          PNG_UINT_31_MAX);  // ImageFile's limits have a clearer message.
      // Skips every chunk that the pixels do not need, so that no text or colour profile is inflated.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_read_info(png_, info_);
    });
  }

  ImageSize size() const override {
    return {.width = png_get_image_width(png_, info_), .height = png_get_image_height(png_, info_)};
  }

  Notes notes() const override { return png_notes(file_); }

  RowLayout start(int /*shrink*/) override {
    guarded([&] {
      png_set_expand(png_);  // Palettes, fewer than 8 bits, and a transparent colour.
      png_set_strip_16(png_);
      png_set_gray_to_rgb(png_);
      passes_ = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    layout_ = {.size = size(), .has_alpha = png_get_channels(png_, info_) > Image::channels};
    if (is_interlaced()) {
      read_all_passes();
    } else {
      pixels_ = runtime::Buffer(layout_.row_bytes(), file_.name());
    }
    return layout_;
  }

  const uint8_t* next_row() override {
    if (is_interlaced()) return row_at(rows_given_++);
    read_row(row_at(0));
    return row_at(0);
  }

 private:
  bool is_interlaced() const { return passes_ > 1; }

  uint8_t* row_at(int64_t y) const {
    return reinterpret_cast<uint8_t*>(pixels_.data()) + y * layout_.row_bytes();
  }

  void read_row(uint8_t* row) {
    guarded([&] { png_read_row(png_, row, nullptr); });
  }

  void read_all_passes() {
    const int64_t bytes = layout_.size.height * layout_.row_bytes();
    memory_.emplace(bytes + std::ssize(file_.bytes()));
    pixels_ = runtime::Buffer(bytes, file_.name());
    for (int pass = 0; pass < passes_; ++pass)
      for (int64_t y = 0; y < layout_.size.height; ++y) read_row(row_at(y));
  }

  /// libpng fails by a jump back to here, so `calls` must own nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) throw decoding_error(file_, "PNG", cause_.data());
    calls();
  }

  [[noreturn]] static void on_error(png_structp png, const char* message) {
    auto& cause = static_cast<PngDecoder*>(png_get_error_ptr(png))->cause_;
    std::snprintf(cause.data(), cause.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void on_warning(png_structp /*png*/, const char* /*message*/) {}

  static void on_read(png_structp png, png_bytep bytes, size_t count) {
    std::string_view& unread = static_cast<PngDecoder*>(png_get_io_ptr(png))->unread_;
    if (count > unread.size()) png_error(png, cut_short);
    std::memcpy(bytes, unread.data(), count);
    unread.remove_prefix(count);
  }

  const Blob& file_;
  std::string_view unread_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::array<char, 256> cause_{};
  RowLayout layout_;
  int passes_ = 1;
  std::optional<PictureMemory> memory_;
  runtime::Buffer pixels_;  ///< One row, or all of an interlaced picture.
  int64_t rows_given_ = 0;
};

}  // namespace

std::unique_ptr<Decoder> open_png(const Blob& file) {
  auto decoder = std::make_unique<PngDecoder>(file);
  decoder->read_header();
  return decoder;
}

}  // namespace graft::images
