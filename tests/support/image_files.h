#pragma once

// Makes pictures, and the bytes of their JPEG, PNG and WebP files.

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include <jpeglib.h>
#include <png.h>
#include <webp/encode.h>

#include "framework/io/bytes.h"
#include "framework/io/images/image.h"
#include "tests/support/dice.h"

namespace graft::test {

inline Image noise_image(ImageSize size, uint64_t seed = 0) {
  Dice dice(seed);
  Image image{.size = size, .pixels = std::vector<uint8_t>(size.width * size.height * Image::channels)};
  for (uint8_t& value : image.pixels) value = static_cast<uint8_t>(dice.below(256));
  return image;
}

/// Red grows to the right and green downwards. Lossy formats change it little.
inline Image gradient_image(ImageSize size) {
  Image image{.size = size};
  for (int64_t y = 0; y < size.height; ++y) {
    for (int64_t x = 0; x < size.width; ++x) {
      for (const int64_t value : {255 * x / size.width, 255 * y / size.height, int64_t{90}})
        image.pixels.push_back(static_cast<uint8_t>(value));
    }
  }
  return image;
}

/// EXIF data that holds only an orientation.
inline std::string exif_data(int orientation) {
  const std::string before("II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", 18);
  return before + static_cast<char>(orientation) + std::string(7, '\0');
}

struct JpegOptions {
  J_COLOR_SPACE given = JCS_RGB;  ///< What the pixels hold: also JCS_GRAYSCALE or JCS_CMYK.
  J_COLOR_SPACE stored = JCS_YCbCr;
  bool progressive = false;
  std::vector<jpeg_scan_info> scans;
  int orientation = 0;
};

inline std::string jpeg_file(Image image, const JpegOptions& options = {}) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long count = 0;
  jpeg_mem_dest(&jpeg, &bytes, &count);
  jpeg.image_width = image.size.width;
  jpeg.image_height = image.size.height;
  const int64_t row_bytes = std::ssize(image.pixels) / image.size.height;
  jpeg.input_components = static_cast<int>(row_bytes / image.size.width);
  jpeg.in_color_space = options.given;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, options.stored);
  jpeg_set_quality(&jpeg, 95, TRUE);
  if (options.progressive) jpeg_simple_progression(&jpeg);
  if (!options.scans.empty()) {
    jpeg.scan_info = options.scans.data();
    jpeg.num_scans = static_cast<int>(options.scans.size());
  }

  jpeg_start_compress(&jpeg, TRUE);
  if (options.orientation != 0) {
    const std::string exif = std::string("Exif\0\0", 6) + exif_data(options.orientation);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()), exif.size());
  }
  for (int64_t y = 0; y < image.size.height; ++y) {
    uint8_t* row = &image.pixels[y * row_bytes];
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<char*>(bytes), count);
  std::free(bytes);
  return file;
}

struct PngOptions {
  int type = PNG_COLOR_TYPE_RGB;  ///< With `bits`, what the pixels hold, packed as in the file.
  int bits = 8;
  bool interlaced = false;
  std::vector<png_color> palette;
  std::vector<uint8_t> palette_alphas;
  int orientation = 0;  ///< Is written after the pixels.
};

inline std::string png_file(Image image, const PngOptions& options = {}) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp writer, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(writer))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, image.size.width, image.size.height, options.bits, options.type,
               options.interlaced ? PNG_INTERLACE_ADAM7 : PNG_INTERLACE_NONE, 0, 0);
  if (const auto& colours = options.palette; !colours.empty())
    png_set_PLTE(png, info, colours.data(), static_cast<int>(colours.size()));
  if (const auto& alphas = options.palette_alphas; !alphas.empty())
    png_set_tRNS(png, info, alphas.data(), static_cast<int>(alphas.size()), nullptr);
  png_write_info(png, info);

  const int64_t row_bytes = std::ssize(image.pixels) / image.size.height;
  std::vector<uint8_t*> rows(image.size.height);
  for (int64_t y = 0; y < image.size.height; ++y) rows[y] = &image.pixels[y * row_bytes];
  png_write_image(png, rows.data());
  if (options.orientation != 0) {
    const std::string exif = exif_data(options.orientation);
    png_write_chunk(png, reinterpret_cast<png_const_bytep>("eXIf"),
                    reinterpret_cast<png_const_bytep>(exif.data()), exif.size());
  }
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

struct WebpOptions {
  bool lossless = true;
  int orientation = 0;
};

inline std::string riff_chunk(const std::string& type, const std::string& data) {
  const auto length = static_cast<uint32_t>(data.size());
  return type + std::string(bytes_of(length)) + data + std::string(length % 2, '\0');
}

inline std::string webp_file(const Image& image, const WebpOptions& options = {}) {
  const auto width = static_cast<int>(image.size.width);
  const auto height = static_cast<int>(image.size.height);
  uint8_t* bytes = nullptr;
  const size_t count = options.lossless
                           ? WebPEncodeLosslessRGB(image.pixels.data(), width, height, 3 * width, &bytes)
                           : WebPEncodeRGB(image.pixels.data(), width, height, 3 * width, 95, &bytes);
  std::string file(reinterpret_cast<char*>(bytes), count);
  WebPFree(bytes);
  if (options.orientation == 0) return file;

  // The extended layout: a flag for EXIF, and each side less one in 3 bytes.
  std::string header("\x08\0\0\0", 4);
  for (const int side : {width - 1, height - 1}) header += bytes_of(side).substr(0, 3);
  const std::string pixel_chunk = file.substr(12);
  return riff_chunk("RIFF", "WEBP" + riff_chunk("VP8X", header) + pixel_chunk +
                                riff_chunk("EXIF", exif_data(options.orientation)));
}

}  // namespace graft::test
