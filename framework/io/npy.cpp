#include "framework/io/npy.h"

#include <charconv>
#include <optional>
#include <set>

#include "framework/io/bytes.h"
#include "framework/io/file_error.h"

namespace graft {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// Parses a Python literal such as {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }.
class HeaderParser {
 public:
  HeaderParser(std::string_view header, const std::string& file) : rest_(header), file_(file) {}

  ArrayLayout parse() {
    ArrayLayout layout;
    std::set<std::string_view> unseen{"descr", "fortran_order", "shape"};
    expect("{");
    items_until("}", [&] {
      const std::string_view key = string();
      if (unseen.erase(key) == 0) throw file_error(file_, "its header has a stray key ", in_quotes(key));
      expect(":");
      if (key == "descr") element_type(layout);
      if (key == "fortran_order") layout.column_major = boolean();
      if (key == "shape") layout.dims = tuple();
    });
    if (!unseen.empty()) throw file_error(file_, "its header lacks ", in_quotes(*unseen.begin()));
    return layout;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  Error expected(std::string_view what) const {
    return file_error(file_, "damaged header: expected ", what, " at ", in_quotes(rest_.substr(0, 20)));
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw expected(in_quotes(token));
  }

  template <class ParseItem>
  void items_until(std::string_view closer, const ParseItem& parse_item) {
    while (!accept(closer)) {
      parse_item();
      if (!accept(",")) return expect(closer);
    }
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : '\'';
    if (quote == '\'') expect("'");
    const size_t end = rest_.find(quote);
    if (end == std::string_view::npos) throw expected("a closing quote");
    const std::string_view contents = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return contents;
  }

  bool boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::vector<int64_t> tuple() {
    std::vector<int64_t> numbers;
    expect("(");
    items_until(")", [&] {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), numbers.emplace_back());
      if (error != std::errc()) throw expected("a size");
      rest_.remove_prefix(end - rest_.data());
      accept("L");  // As Python 2 wrote them.
    });
    return numbers;
  }

  void element_type(ArrayLayout& layout) {
    if (accept("["))
      throw file_error(file_, "holds records with named fields; save a plain array of numbers");
    const std::string_view dtype = string();
    const bool starts_with_byte_order = dtype.find_first_of("<>|=") == 0;
    const std::string_view name = dtype.substr(starts_with_byte_order ? 1 : 0);
    const std::optional<ElementType> type = find_element_type(&ElementInfo::npy_name, name);
    if (!type) {
      throw file_error(file_, "has the dtype ", in_quotes(dtype),
                       "; save it as booleans, integers or floats");
    }
    layout.type = *type;
    layout.big_endian = dtype.starts_with('>');
  }

  std::string_view rest_;
  const std::string& file_;
};

}  // namespace

Array read_npy(const Blob& file) {
  constexpr size_t max_header_bytes = 1 << 20;
  std::string_view rest = file.bytes();
  const auto take = [&](size_t size) {
    if (rest.size() < size) {
      throw file_error(file.name(), "truncated: it ends in its header, at byte ", file.bytes().size());
    }
    const std::string_view taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  };

  if (rest.starts_with("PK"))
    throw file_error(file.name(), "is an .npz archive; save each array with numpy.save");
  if (take(npy_magic.size()) != npy_magic) throw file_error(file.name(), "is not a .npy file");
  const std::string_view major_and_minor = take(2);
  const int version = static_cast<uint8_t>(major_and_minor[0]);
  if (version < 1 || version > 3) {
    throw file_error(file.name(), "has .npy format version ", version, "; Graft reads versions 1 to 3");
  }
  const size_t header_bytes =
      version == 1 ? load_number<uint16_t>(take(2).data()) : load_number<uint32_t>(take(4).data());
  if (header_bytes > max_header_bytes) {
    throw file_error(file.name(), "its header has ", header_bytes, " bytes; the limit is ", max_header_bytes);
  }
  const ArrayLayout layout = HeaderParser(take(header_bytes), file.name()).parse();
  return {file, rest, layout};
}

std::string npy_header(int64_t rows, int64_t columns) {
  // NumPy pads the header with spaces, so that the numbers start at a multiple of 64 bytes. Any matrix's
  // fits.
  constexpr size_t total_bytes = 128;
  constexpr std::string_view version_1("\x01\x00", 2);
  constexpr size_t literal_bytes = total_bytes - npy_magic.size() - version_1.size() - sizeof(uint16_t);
  std::string header = text(npy_magic, version_1, static_cast<char>(literal_bytes), '\0');
  header += text("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  header.resize(total_bytes - 1, ' ');
  return header + '\n';
}

}  // namespace graft
