#include "framework/io/images/orientation.h"

#include <cstring>
#include <memory>
#include <new>
#include <optional>

#include <libexif/exif-data.h>

namespace graft::images {
namespace {

std::optional<int> exif_orientation(std::string exif) {
  if (exif.empty()) return std::nullopt;
  if (!exif.starts_with(exif_signature)) exif.insert(0, exif_signature);

  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);  // It would add and change tags.
  exif_data_load_data(data.get(), reinterpret_cast<const unsigned char*>(exif.data()), exif.size());

  const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->size < exif_format_get_size(entry->format)) return std::nullopt;
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
  if (entry->format == EXIF_FORMAT_LONG) return static_cast<int>(exif_get_long(entry->data, order));
  return std::nullopt;
}

std::optional<int> xmp_orientation(std::string_view xmp) {
  for (const std::string_view opening : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const size_t start = xmp.find(opening);
    if (start == std::string_view::npos) continue;
    const std::string_view value = xmp.substr(start + opening.size());
    if (!value.empty()) return value.front() - '0';
  }
  return std::nullopt;
}

}  // namespace

int orientation_number(const Notes& notes) {
  if (const std::optional<int> number = exif_orientation(notes.exif)) return *number;
  return xmp_orientation(notes.xmp).value_or(1);
}

Orientation Orientation::numbered(int number) {
  switch (number) {  // clang-format off
    case 2: return {.mirrors_columns = true};
    case 3: return {.mirrors_columns = true, .mirrors_rows = true};
    case 4: return {.mirrors_rows = true};
    case 5: return {.transposes = true};
    case 6: return {.mirrors_rows = true, .transposes = true};
    case 7: return {.mirrors_columns = true, .mirrors_rows = true, .transposes = true};
    case 8: return {.mirrors_columns = true, .transposes = true};
    default: return {};
  }  // clang-format on
}

Image Orientation::upright(Image stored) const {
  if (!mirrors_columns && !mirrors_rows && !transposes) return stored;
  const auto [width, height] = stored.size;
  Image result{.size = turned(stored.size), .pixels = std::vector<uint8_t>(stored.pixels.size())};
  const uint8_t* from = stored.pixels.data();
  for (int64_t y = 0; y < height; ++y) {
    const int64_t row = mirrors_rows ? height - 1 - y : y;
    for (int64_t x = 0; x < width; ++x, from += Image::channels) {
      const int64_t column = mirrors_columns ? width - 1 - x : x;
      const int64_t place = transposes ? column * height + row : row * width + column;
      std::memcpy(&result.pixels[place * Image::channels], from, Image::channels);
    }
  }
  return result;
}

}  // namespace graft::images
