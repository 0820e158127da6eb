#define ZLIB_CONST

#include "framework/io/gzip.h"

#include <algorithm>

#include <zlib.h>

#include "framework/io/file_error.h"

namespace graft {

bool is_gzipped(const Blob& file) { return file.bytes().starts_with("\x1f\x8b"); }

std::string gunzip(const Blob& file, size_t limit) {
  constexpr int gzip_format = MAX_WBITS + 16;
  constexpr size_t piece = 1 << 20;
  z_stream stream{};
  if (inflateInit2(&stream, gzip_format) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);

  std::string_view input = file.bytes();
  std::string output;
  while (output.size() < limit) {
    const size_t offered = std::min(input.size(), piece);
    const size_t room = std::min(limit - output.size(), piece);
    output.resize(output.size() + room);
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(output.data() + output.size() - room);
    stream.avail_out = room;
    const int status = inflate(&stream, Z_NO_FLUSH);
    input.remove_prefix(offered - stream.avail_in);
    output.resize(output.size() - stream.avail_out);

    if (status == Z_STREAM_END) {
      // Tapes and archivers pad a file with zeros.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) break;
      inflateReset(&stream);  // A gzip file may be several, joined.
    } else if (status == Z_BUF_ERROR) {
      throw file_error(file.name(), "truncated: the compressed data ends at byte ", file.bytes().size());
    } else if (status != Z_OK) {
      throw file_error(file.name(), "damaged near byte ", file.bytes().size() - input.size(), ": ",
                       stream.msg != nullptr ? stream.msg : zError(status));
    }
  }
  return output;
}

}  // namespace graft
