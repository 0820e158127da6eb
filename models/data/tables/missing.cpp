#include "models/data/tables/missing.h"

#include <algorithm>
#include <array>
#include <vector>

#include "framework/io/file_error.h"
#include "framework/io/unicode.h"

namespace graft {

bool is_missing(std::string_view cell) {
  constexpr std::array<std::string_view, 9> markers{"",    "na",   "n/a", "#n/a", "<na>",
                                                    "nan", "null", "\\n", "?"};
  return std::ranges::count(markers, plain_form(cell, LetterCase::fold)) > 0;
}

bool is_missing_number(std::string_view cell) {
  const std::string plain = plain_form(cell, LetterCase::fold);
  return is_missing(plain) || plain == "none" || plain == "-" || plain == "–" || plain == "—" || plain == ".";
}

bool is_missing_date(std::string_view cell) {
  return is_missing_number(cell) || cell == "NaT" || cell.starts_with("0000-00-00");
}

std::string missing_remark(const std::set<std::string>& spellings) {
  std::vector<std::string> shown;
  for (const std::string& spelling : spellings) {
    if (!plain_form(spelling, LetterCase::keep).empty()) shown.push_back(in_quotes(spelling));
  }
  if (shown.empty()) return "";
  return text("; ", join(shown, " and "), shown.size() == 1 ? " is" : " are", " read as missing");
}

}  // namespace graft
