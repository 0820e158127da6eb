#include "framework/io/idx.h"

#include "framework/io/bytes.h"
#include "framework/io/dims.h"
#include "framework/io/file_error.h"
#include "framework/io/gzip.h"

namespace graft {
namespace {

// Two zero bytes, the type, the number of axes, and a big-endian size for each.
constexpr size_t header_bytes(size_t axes) { return 4 + 4 * axes; }

ArrayLayout parse_header(std::string_view bytes, const std::string& file) {
  const auto need = [&](size_t size) {
    if (bytes.size() < size)
      throw file_error(file, "truncated: it ends in its header, at byte ", bytes.size());
  };
  need(header_bytes(0));
  if (bytes[0] != 0 || bytes[1] != 0) throw file_error(file, "is not an IDX file");
  const std::optional<ElementType> type = find_element_type(&ElementInfo::idx_code, int{bytes[2]});
  if (!type) throw file_error(file, "is not an IDX file: byte 2 names no element type");
  ArrayLayout layout{.type = *type, .big_endian = size_of(*type) > 1};
  const size_t axes = static_cast<uint8_t>(bytes[3]);
  need(header_bytes(axes));
  for (size_t axis = 0; axis < axes; ++axis) {
    layout.dims.push_back(load_number<uint32_t, std::endian::big>(&bytes[header_bytes(axis)]));
  }
  return layout;
}

// Unpacks no more than the header announces, and one byte to show whether the file goes on.
Blob unpack(const Blob& file) {
  const ArrayLayout layout = parse_header(gunzip(file, header_bytes(UINT8_MAX)), file.name());
  const size_t data_bytes = checked_count(layout.dims, file.name()) * size_of(layout.type);
  return {file.name(), gunzip(file, header_bytes(layout.dims.size()) + data_bytes + 1)};
}

}  // namespace

Array read_idx(const Blob& file) {
  const Blob plain = is_gzipped(file) ? unpack(file) : file;
  const ArrayLayout layout = parse_header(plain.bytes(), plain.name());
  return {plain, plain.bytes().substr(header_bytes(layout.dims.size())), layout};
}

}  // namespace graft
