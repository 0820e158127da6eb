#include "framework/io/file_error.h"

namespace graft {

std::string in_quotes(std::string_view words) {
  constexpr size_t longest = 100;
  std::string shown;
  for (const char letter : words) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool starts_character = (byte & 0xC0U) != 0x80U;
    if (shown.size() >= longest && starts_character) return text('\'', shown, "...'");
    shown += byte < ' ' ? '?' : letter;  // Control characters would act on the terminal.
  }
  return text('\'', shown, '\'');
}

}  // namespace graft
