#include "models/data/tokenizer/regex.h"

#include <array>
#include <ctime>
#include <new>
#include <optional>
#include <utility>

// Without these, Oniguruma claims the names UChar and regex_t.
#define ONIG_ESCAPE_UCHAR_COLLISION
#define ONIG_ESCAPE_REGEX_T_COLLISION
#include <oniguruma.h>

#include "framework/base/error.h"
#include "framework/base/text.h"
#include "models/data/tokenizer/utf8.h"

namespace graft::tokenization {
namespace {

constexpr size_t longest_pattern = 4096;
constexpr size_t longest_subject = size_t{1} << 30;  // Oniguruma's lengths are ints.
constexpr unsigned most_stack_entries = 1U << 23;    // About 400 MB. A greedy loop takes one a character.

OnigEncoding utf8_encoding() {
  static const OnigEncoding encoding = [] {
    OnigEncoding utf8 = ONIG_ENCODING_UTF8;
    onig_initialize(&utf8, 1);
    return utf8;
  }();
  return encoding;
}

const OnigUChar* onig_bytes(std::string_view bytes) {
  return reinterpret_cast<const OnigUChar*>(bytes.data());
}

std::string onig_message(int code, OnigErrorInfo details = {}) {
  std::array<OnigUChar, ONIG_MAX_ERROR_MESSAGE_LEN> message{};
  onig_error_code_to_str(message.data(), code, &details);
  return reinterpret_cast<const char*>(message.data());
}

/// Processor time in proportion to the text, some fifty times what published patterns take. Oniguruma's own
/// limit counts only backtracking, which a pattern can avoid and still take quadratic time.
class WorkBudget {
 public:
  explicit WorkBudget(size_t bytes)
      : seconds_(base_seconds + seconds_per_byte * static_cast<double>(bytes)) {}

  /// The clock starts at the first call, so that a short text never reads it.
  bool is_spent() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    const double now = static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
    if (!started_) started_ = now;
    return now - *started_ > seconds_;
  }

 private:
  static constexpr double base_seconds = 0.2;
  static constexpr double seconds_per_byte = 5e-6;

  double seconds_;
  std::optional<double> started_;
};

/// Tries a pattern at places in one text, within one budget.
class RegexSearch {
 public:
  RegexSearch(OnigRegex regex, std::string_view subject, std::string_view place)
      : regex_(regex), subject_(subject), place_(place), budget_(subject.size()) {
    if (limits_ == nullptr) throw std::bad_alloc();
    onig_set_match_stack_limit_size_of_match_param(limits_.get(), most_stack_entries);
  }

  /// The length of the match that starts here.
  std::optional<size_t> match_at(size_t at) {
    constexpr size_t attempts_between_checks = 16;
    if (++attempts_ % attempts_between_checks == 0) check_budget();

    // An attempt cannot be interrupted. So it gets few retries, and more only while the budget lasts.
    constexpr unsigned long first_retries = 256;
    const OnigUChar* const bytes = onig_bytes(subject_);
    for (unsigned long retries = first_retries;; retries *= 2) {
      onig_set_retry_limit_in_match_of_match_param(limits_.get(), retries);
      const int result = onig_match_with_param(regex_, bytes, bytes + subject_.size(), bytes + at, nullptr,
                                               ONIG_OPTION_NONE, limits_.get());
      if (result >= 0) return result;
      if (result == ONIG_MISMATCH) return std::nullopt;
      if (result != ONIGERR_RETRY_LIMIT_IN_MATCH_OVER) throw too_much_work(onig_message(result));
      check_budget();
    }
  }

 private:
  Error too_much_work(std::string_view cause) const {
    return Error(text(place_, ": the pattern needs too much work for a text of ", subject_.size(), " bytes (",
                      cause, ')'));
  }

  void check_budget() {
    if (budget_.is_spent()) throw too_much_work("time limit over");
  }

  OnigRegex regex_;
  std::string_view subject_;
  std::string_view place_;
  WorkBudget budget_;
  size_t attempts_ = 0;
  std::unique_ptr<OnigMatchParam, void (*)(OnigMatchParam*)> limits_{onig_new_match_param(),
                                                                     onig_free_match_param};
};

}  // namespace

Regex::Regex(std::string_view pattern, std::string place) : place_(std::move(place)) {
  if (pattern.size() > longest_pattern)
    throw Error(text(place_, ": is longer than ", longest_pattern, " bytes"));
  // The first two would need a search where `RegexSearch` only matches. Calls can recurse without bound.
  for (size_t at = pattern.find('\\'); at != std::string_view::npos; at = pattern.find('\\', at + 2)) {
    const std::string_view escape = pattern.substr(at, 2);
    if (escape == "\\G" || escape == "\\K" || escape == "\\g")
      throw Error(text(place_, ": ", escape, " is not supported"));
  }
  OnigRegex regex = nullptr;
  OnigErrorInfo details{};
  const int result = onig_new(&regex, onig_bytes(pattern), onig_bytes(pattern) + pattern.size(),
                              ONIG_OPTION_NONE, utf8_encoding(), ONIG_SYNTAX_ONIGURUMA, &details);
  if (result != ONIG_NORMAL)
    throw Error(text(place_, ": is not a regular expression: ", onig_message(result, details)));
  compiled_.reset(regex, onig_free);
}

void Regex::for_each_match(std::string_view valid, const TakeRange& take) const {
  if (valid.size() > longest_subject) throw Error(text(place_, ": cannot search a text of more than 1 GiB"));
  RegexSearch search(compiled_.get(), valid, place_);
  std::optional<size_t> last_end;
  for (size_t at = 0;;) {
    const std::optional<size_t> length = search.match_at(at);
    const bool is_empty = length.value_or(0) == 0;
    const bool only_touches_the_last = is_empty && last_end == at;
    if (length && !only_touches_the_last) {
      last_end = at + *length;
      // A pattern can name raw bytes.
      if (*last_end < valid.size() && is_continuation(valid[*last_end]))
        throw Error(text(place_, ": the pattern matches a part of a character"));
      take({.begin = at, .end = *last_end});
    }
    if (at == valid.size()) return;
    at += is_empty ? character_at(valid, at).length : *length;
  }
}

RegexProperty::RegexProperty(std::string name) {
  auto* const bytes = reinterpret_cast<OnigUChar*>(name.data());
  const int type = ONIGENC_PROPERTY_NAME_TO_CTYPE(utf8_encoding(), bytes, bytes + name.size());
  if (type < 0) throw InternalError(text("Oniguruma lacks the property ", name));
  type_ = type;
}

bool RegexProperty::has(char32_t code) const {
  return ONIGENC_IS_CODE_CTYPE(ONIG_ENCODING_UTF8, code, type_) != 0;
}

}  // namespace graft::tokenization
