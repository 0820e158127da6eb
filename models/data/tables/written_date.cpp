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
constexpr size_t longest_date = 64;

template <class Value>
std::optional<Value> parse_whole(const std::string& words, const char* format) {
  std::istringstream in(words);
  in.imbue(std::locale::classic());
  Value value{};
  chrono::from_stream(in, format, value);
  if (in.fail() || in.peek() != std::istringstream::traits_type::eof()) return std::nullopt;
  return value;
}

std::string_view take_run(std::string_view& rest, std::string_view alphabet) {
  const std::string_view run = rest.substr(0, rest.find_first_not_of(alphabet));
  rest.remove_prefix(run.size());
  return run;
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
  auto time = parse_whole<chrono::seconds>(clock, std::ranges::count(clock, ':') == 1 ? "%H:%M" : "%H:%M:%S");
  if (!time) return std::nullopt;

  take_run(rest, " ");
  const std::string_view word = take_run(rest, "abcdefghijklmnopqrstuvwxyz.");
  const bool is_morning = word == "am" || word == "a.m.";
  const bool is_afternoon = word == "pm" || word == "p.m.";
  constexpr chrono::hours noon{12};
  if (is_morning && *time >= noon) *time -= noon;
  if (is_afternoon && *time < noon) *time += noon;

  take_run(rest, " ");
  take_run(rest, letters);
  if (rest.starts_with('+') || rest.starts_with('-')) take_run(rest, "0123456789:+-");
  take_run(rest, " ");
  take_run(rest, letters);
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
  return field.size() == 4 ? 'Y' : field.size() == 8 ? 'C' : '?';
}

struct Spelling {
  std::string_view symbols;
  const char* format;
  std::optional<DateOrder> order;
};

// A month without a day has had a 1 appended.
constexpr std::array<Spelling, 16> spellings{{{"Ynn", "%Y %m %d"},
                                              {"Ybn", "%Y %b %d"},
                                              {"nbY", "%d %b %Y"},
                                              {"bnY", "%b %d %Y"},
                                              {"nbn", "%d %b %y"},
                                              {"bnn", "%b %d %y"},
                                              {"C", "%Y%m%d"},
                                              {"Yn", "%Y %m %d"},
                                              {"Yb", "%Y %b %d"},
                                              {"nY", "%m %Y %d"},
                                              {"bY", "%b %Y %d"},
                                              {"nnY", "%d %m %Y", DateOrder::dmy},
                                              {"nnY", "%m %d %Y", DateOrder::mdy},
                                              {"nnn", "%d %m %y", DateOrder::dmy},
                                              {"nnn", "%m %d %y", DateOrder::mdy},
                                              {"nnn", "%y %m %d", DateOrder::ymd}}};

// "2024.5" is a number, and "1.2.10" a version.
bool is_something_else(std::string_view written, std::string_view symbols,
                       const std::vector<std::string>& fields) {
  const bool has_date_separator = written.find_first_of("/-") != std::string_view::npos;
  if (symbols == "C") return written.find_first_of("-.,") != std::string_view::npos;
  if (symbols == "Yn" || symbols == "nY")
    return written.starts_with('-') || (!has_date_separator && !written.ends_with("月"));
  if (symbols != "nnn") return false;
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

  const std::string plain = join(fields, " ") + (fields.size() == 2 ? " 1" : "");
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
