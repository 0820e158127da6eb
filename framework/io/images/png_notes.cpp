#include "framework/io/images/png_notes.h"

#include <charconv>
#include <optional>
#include <string>

#include <zlib.h>

#include "framework/io/bytes.h"

namespace graft::images {
namespace {

constexpr size_t png_signature_bytes = 8;
constexpr size_t chunk_frame_bytes = 12;  // A length and a type before the data, and a checksum after it.

// The orientation comes early in a note, and a small chunk may inflate to a thousand times its size.
constexpr size_t longest_inflated_note = 256 << 10;

// Pages of a mapped file count as the process's memory until they are released.
constexpr size_t bytes_between_releases = 1 << 20;

/// What follows the first `count` separators, or nothing.
std::string_view after_fields(std::string_view data, char separator, int count) {
  for (int i = 0; i < count; ++i) {
    const size_t end = data.find(separator);
    data = end == std::string_view::npos ? "" : data.substr(end + 1);
  }
  return data;
}

std::string inflated_start(std::string_view data) {
  std::string start(longest_inflated_note, '\0');
  uLongf length = start.size();
  // An error leaves what was inflated before it.
  uncompress(reinterpret_cast<Bytef*>(start.data()), &length, reinterpret_cast<const Bytef*>(data.data()),
             data.size());
  start.resize(length);
  return start;
}

std::string text_of_chunk(std::string_view type, std::string_view data) {
  const std::string_view body = after_fields(data, '\0', 1);
  if (type == "tEXt" || body.size() < 2) return std::string(body);
  if (type == "zTXt") return inflated_start(body.substr(1));
  // iTXt has a flag for compression, its method, a language and a translated keyword.
  const std::string_view words = after_fields(body.substr(2), '\0', 2);
  return body[0] != 0 ? inflated_start(words) : std::string(words);
}

/// ImageMagick and GIMP write EXIF data as three lines of heading, and then lines of hexadecimal digits.
std::string bytes_of_profile(std::string_view profile) {
  std::string digits(after_fields(profile, '\n', 3));
  std::erase(digits, '\n');
  std::string bytes;
  for (size_t i = 0; i + 2 <= digits.size(); i += 2) {
    uint8_t byte = 0;
    std::from_chars(digits.data() + i, digits.data() + i + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

Notes png_notes(const Blob& file) {
  std::string_view exif;
  std::optional<std::string> profile;
  std::optional<std::string> xmp;
  const std::string_view bytes = file.bytes();
  size_t released = 0;
  for (size_t start = png_signature_bytes; start + chunk_frame_bytes <= bytes.size();) {
    const size_t length = load_number<uint32_t, std::endian::big>(&bytes[start]);
    const std::string_view type = bytes.substr(start + 4, 4);
    const std::string_view data = bytes.substr(start + 8, length);
    if (type == "IEND") break;
    if (type == "eXIf") exif = data;
    if (type == "tEXt" || type == "zTXt" || type == "iTXt") {
      const std::string_view keyword = data.substr(0, data.find('\0'));
      if (!profile && keyword == "Raw profile type exif") profile = text_of_chunk(type, data);
      if (!xmp && keyword == "XML:com.adobe.xmp") xmp = text_of_chunk(type, data);
    }
    if (start - released > bytes_between_releases) {
      file.release(bytes.substr(released, start - released));
      released = start;
    }
    start += length + chunk_frame_bytes;
  }
  return {.exif = exif.empty() ? bytes_of_profile(profile.value_or("")) : std::string(exif),
          .xmp = xmp.value_or("")};
}

}  // namespace graft::images
