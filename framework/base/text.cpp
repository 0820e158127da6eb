#include "framework/base/text.h"

#include <format>

#include "framework/base/standard_floats.h"

namespace graft {

std::string to_string(const Where& where) {
  const std::string_view path = where.file_name();
  return text(path.substr(path.find_last_of('/') + 1), ':', where.line());
}

std::string number_text(double number) {
  const StandardFloats standard;
  return std::format("{}", static_cast<float>(number));
}

std::string exact_text(double number) { return std::format("{}", number); }

std::string bytes_text(int64_t bytes) {
  const auto amount = static_cast<double>(bytes);
  if (amount < 1e3) return text(bytes, " B");
  if (amount < 1e6) return std::format("{:.1f} kB", amount / 1e3);
  if (amount < 1e9) return std::format("{:.1f} MB", amount / 1e6);
  return std::format("{:.1f} GB", amount / 1e9);
}

}  // namespace graft
