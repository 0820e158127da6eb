#include "framework/io/images/decoder.h"

#include <algorithm>

namespace graft::images {
namespace {

/// The bytes by which a format is known.
struct Signature {
  std::string_view format;
  std::string_view bytes;
  size_t offset = 0;
  std::unique_ptr<Decoder> (*open)(const Blob&) = nullptr;  ///< Null for a format that is only named.
};

constexpr Signature signatures[] = {
    {.format = "JPEG", .bytes = "\xFF\xD8\xFF", .open = open_jpeg},
    {.format = "PNG", .bytes = "\x89PNG", .open = open_png},
    {.format = "WebP", .bytes = "WEBP", .offset = 8, .open = open_webp},
    {.format = "AVIF", .bytes = "ftypavi", .offset = 4},
    {.format = "HEIC", .bytes = "ftyphe", .offset = 4},
    {.format = "HEIF", .bytes = "ftypmif1", .offset = 4},
    {.format = "HEIF", .bytes = "ftypmsf1", .offset = 4},
    {.format = "GIF", .bytes = "GIF8"},
    {.format = "BMP", .bytes = "BM"},
    {.format = "TIFF", .bytes = {"II*\0", 4}},
    {.format = "TIFF", .bytes = {"MM\0*", 4}},
    {.format = "JPEG XL", .bytes = "\xFF\x0A"},
    {.format = "JPEG XL", .bytes = "JXL ", .offset = 4},
    {.format = "JPEG 2000", .bytes = "jP  ", .offset = 4},
};

const Signature* signature_of(std::string_view bytes) {
  for (const Signature& signature : signatures)
    if (bytes.substr(std::min(signature.offset, bytes.size())).starts_with(signature.bytes))
      return &signature;
  return nullptr;
}

}  // namespace

bool has_decoder(std::string_view bytes) {
  const Signature* signature = signature_of(bytes);
  return signature != nullptr && signature->open != nullptr;
}

std::unique_ptr<Decoder> open_decoder(const Blob& file) {
  if (file.bytes().empty()) throw file_error(file.name(), "the file is empty");
  const Signature* signature = signature_of(file.bytes());
  if (signature == nullptr) throw file_error(file.name(), "this is not a JPEG, PNG or WebP image");
  if (signature->open == nullptr)
    throw file_error(file.name(), "Graft does not read ", signature->format,
                     " images; convert it to JPEG, PNG or WebP");
  return signature->open(file);
}

}  // namespace graft::images
