#include "framework/base/option_text.h"

#include "framework/base/text.h"

namespace graft {
namespace {

std::string as_in_cpp(std::string_view member, std::string_view value) {
  if (value.empty()) return text('`', member, '`');
  return text('`', member, " = ", value, '`');
}

OptionSpelling option_spelling = as_in_cpp;

}  // namespace

std::string option_text(std::string_view member, std::string_view value) {
  return option_spelling(member, value);
}

void spell_options_with(OptionSpelling spelling) { option_spelling = spelling; }

}  // namespace graft
