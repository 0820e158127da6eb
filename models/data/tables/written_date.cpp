// A date is read in three steps: take off the time, cut the rest into fields, and look the fields' pattern
// up.
//
//     "Jan 31st, 2024 9:30 PM"   =>   jan 31 2024   =>   "bnY"   =>   "%b %d %Y"

#include "models/data/tables/written_date.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <locale>
#include <sstream>
#include <string>
#include <vector>

#include "framework/base/text.h"
#include "framework/io/unicode.h"
#include "models/data/tables/written_number.h"

namespace graft {
namespace {

namespace chrono = std::chrono;

constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz";
constexpr size_t longest_date = 64;  // Longer cells are text, and not worth parsing.

template <class Value>
std::optional<Value> parse_whole(const std::string& words, const char* format) {
  std::istringstream in(words);
  in.imbue(std::locale::classic());
  Value value{};
  chrono::from_stream(in, format, value);
  if (in.fail() || in.peek() != std::istringstream::traits_type::eof()) return std::nullopt;
  return value;
}

/// Takes as many characters from the start as are in the alphabet.
std::string_view take_run(std::string_view& rest, std::string_view alphabet) {
  const std::string_view run = rest.substr(0, rest.find_first_not_of(alphabet));
  rest.remove_prefix(run.size());
  return run;
}

/// Takes "am" or "pm" if it follows, and returns the time on a clock of 24 hours.
chrono::seconds take_half_of_day(std::string_view& rest, chrono::seconds time) {
  constexpr chrono::hours noon{12};
  take_run(rest, " ");
  const std::string_view word = take_run(rest, "abcdefghijklmnopqrstuvwxyz.");
  const bool is_morning = word == "am" || word == "a.m.";
  const bool is_afternoon = word == "pm" || word == "p.m.";
  if (is_morning && time >= noon) return time - noon;
  if (is_afternoon && time < noon) return time + noon;
  return time;
}

/// "cet", "+01:00" or "gmt+1 cet"
void skip_zone(std::string_view& rest) {
  take_run(rest, " ");
  take_run(rest, letters);
  if (rest.starts_with('+') || rest.starts_with('-')) take_run(rest, "0123456789:+-");
  take_run(rest, " ");
  take_run(rest, letters);
}

/// Removes the time of day and its zone. Midnight if there is none, and nothing if it is malformed.
std::optional<chrono::seconds> take_time(std::string& written) {
  const size_t colon = written.find(':');
  if (colon == std::string::npos) return chrono::seconds{0};
  if (colon == 0) return std::nullopt;
  const size_t start = written.find_last_not_of(decimal_digits, colon - 1) + 1;
  std::string_view rest = std::string_view(written).substr(start);

  const std::string clock(take_run(rest, "0123456789:"));
  if (rest.starts_with('.') || rest.starts_with(',')) take_run(rest, "0123456789.,");  // Of a second.
  const char* format = std::ranges::count(clock, ':') == 1 ? "%H:%M" : "%H:%M:%S";
  std::optional<chrono::seconds> time = parse_whole<chrono::seconds>(clock, format);
  if (!time) return std::nullopt;

  time = take_half_of_day(rest, *time);
  skip_zone(rest);
  written = text(written.substr(0, start), ' ', rest);  // `date` writes the year after the time.
  return time;
}

bool is_filler(const std::string& word) {
  constexpr std::array<std::string_view, 7> fillers{"t", "at", "of", "st", "nd", "rd", "th"};
  if (std::ranges::count(fillers, word) > 0) return true;
  return parse_whole<chrono::weekday>(word, "%a").has_value();
}

/// The numbers and the month's name. Empty if the text holds any other sign.
std::vector<std::string> fields_of(std::string_view rest) {
  constexpr std::array<std::string_view, 8> separators{" ", "/", "-", ".", ",", "年", "月", "日"};
  std::vector<std::string> fields;
  while (!rest.empty()) {
    if (const std::string_view number = take_run(rest, decimal_digits); !number.empty()) {
      fields.emplace_back(number);
    } else if (const std::string word(take_run(rest, letters)); !word.empty()) {
      if (!is_filler(word)) fields.push_back(word == "sept" ? "sep" : word);
    } else if (std::ranges::count(separators, take_character(rest)) == 0) {
      return {};
    }
  }
  return fields;
}

/// 'b' for a word, 'n' for up to two digits, 'Y' for four, and 'C' for eight.
char symbol_of(const std::string& field) {
  if (field.find_first_of(letters) == 0) return 'b';
  if (field.size() <= 2) return 'n';
  if (field.size() == 4) return 'Y';
  if (field.size() == 8) return 'C';
  return '?';
}

struct Spelling {
  std::string_view symbols;
  const char* format;
  std::optional<DateOrder> order;  ///< If the symbols leave it open.
};

constexpr auto spellings = std::to_array<Spelling>({
    {.symbols = "Ynn", .format = "%Y %m %d"},
    {.symbols = "Ybn", .format = "%Y %b %d"},
    {.symbols = "nbY", .format = "%d %b %Y"},
    {.symbols = "bnY", .format = "%b %d %Y"},
    {.symbols = "nbn", .format = "%d %b %y"},
    {.symbols = "bnn", .format = "%b %d %y"},
    {.symbols = "C", .format = "%Y%m%d"},
    {.symbols = "Yn", .format = "%Y %m %d"},
    {.symbols = "Yb", .format = "%Y %b %d"},
    {.symbols = "nY", .format = "%m %Y %d"},
    {.symbols = "bY", .format = "%b %Y %d"},
    {.symbols = "nnY", .format = "%d %m %Y", .order = DateOrder::dmy},
    {.symbols = "nnY", .format = "%m %d %Y", .order = DateOrder::mdy},
    {.symbols = "nnn", .format = "%d %m %y", .order = DateOrder::dmy},
    {.symbols = "nnn", .format = "%m %d %y", .order = DateOrder::mdy},
    {.symbols = "nnn", .format = "%y %m %d", .order = DateOrder::ymd},
});

// "2024.5" is a number, and "1.2.10" a version.
bool is_something_else(std::string_view written, std::string_view symbols,
                       const std::vector<std::string>& fields) {
  const bool has_date_separator = written.find_first_of("/-") != std::string_view::npos;
  if (symbols == "C") return written.find_first_of("-.,") != std::string_view::npos;
  if (symbols == "Yn" || symbols == "nY")
    return written.starts_with('-') || (!has_date_separator && !written.ends_with("月"));
  if (symbols != "nnn") return false;
  // Three short numbers must be as in "1/2/24", or exactly as in "01.02.24".
  if (has_date_separator) return fields[2].size() != 2;
  return std::ranges::count(written, '.') != 2 || join(fields, "").size() != 6;
}

std::optional<chrono::sys_days> parse_day(std::string_view written, DateOrder order) {
  const std::vector<std::string> fields = fields_of(written);
  const std::string symbols = join(fields, "", symbol_of);
  const auto spelling = std::ranges::find_if(spellings, [&](const Spelling& candidate) {
    return candidate.symbols == symbols && candidate.order.value_or(order) == order;
  });
  if (spelling == spellings.end() || is_something_else(written, symbols, fields)) return std::nullopt;

  std::string plain = join(fields, " ");
  if (fields.size() == 2) plain += " 1";  // A month stands for its first day.
  const auto day = parse_whole<chrono::year_month_day>(plain, spelling->format);
  if (!day || !day->ok()) return std::nullopt;
  // Codes have these short forms too, but seldom start as a recent year does.
  const bool is_recent = day->year() >= chrono::year{1900} && day->year() < chrono::year{2100};
  if (fields.size() < 3 && !is_recent) return std::nullopt;
  return chrono::sys_days(*day);
}

}  // namespace

std::optional<int64_t> parse_written_date(std::string_view cell, DateOrder order) {
  if (cell.size() > longest_date) return std::nullopt;
  std::string written = plain_form(cell, LetterCase::fold);
  const std::optional<chrono::seconds> time = take_time(written);
  if (!time) return std::nullopt;
  const std::optional<chrono::sys_days> day = parse_day(written, order);
  if (!day) return std::nullopt;
  return (*day + *time).time_since_epoch().count();
}

}  // namespace graft
