#include "cli/console.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <format>
#include <iostream>

#include <unistd.h>

#include "framework/io/unicode.h"
#include "framework/parallel/world.h"

namespace graft::cli {

bool is_first_rank() { return world().ranks->rank() == 0; }

void say(const std::string& line) {
  if (is_first_rank()) std::cerr << line + '\n';
}

bool can_draw_over() {
  static const bool can = [] {
    const char* const kind = std::getenv("TERM");
    return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
  }();
  return can;
}

std::chrono::milliseconds progress_pause() {
  using namespace std::chrono_literals;
  return can_draw_over() ? 200ms : 5s;  // Without a terminal, each line stays in a log.
}

void say_progress(std::string_view work, int64_t done, int64_t all) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds pause{5};
  static Clock::time_point quiet_since = Clock::now();
  if (done == 0) quiet_since = Clock::now();
  if (done == all || Clock::now() - quiet_since < pause) return;
  quiet_since = Clock::now();
  say(text(work, ": ", done, " of ", all));
}

void say_notes(const std::vector<std::string>& notes) {
  for (const std::string& note : notes) say("note: " + note);
}

std::string rounded(double number) { return std::format("{:.4g}", number); }

std::string percent(double share) { return std::format("{:.2f}%", 100 * share); }

std::string padded(const std::string& words, int width) {
  return words + std::string(std::max(0, width - display_width(words)), ' ');
}

std::string right_aligned(const std::string& words, int width) {
  return padded("", width - display_width(words)) + words;
}

std::string scores_text(const Scores& scores) {
  std::string words = "loss " + rounded(scores.at("loss"));
  if (scores.contains("accuracy")) words += ", accuracy " + percent(scores.at("accuracy"));
  if (scores.contains("recall_at_1")) {
    words += text(", recall at 1 ", percent(scores.at("recall_at_1")), ", at 10 ",
                  percent(scores.at("recall_at_10")));
  }
  return words;
}

std::string duration_text(double seconds) {
  if (seconds < 10) return std::format("{:.1f} s", seconds);
  const int64_t whole = std::llround(seconds);
  if (whole < 60) return std::format("{} s", whole);
  if (whole < 3600) return std::format("{} min {:02} s", whole / 60, whole % 60);
  return std::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || std::string_view("_-./").find(letter) != std::string_view::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  const auto within_quotes = [](char letter) { return letter == '\'' ? "'\\''" : text(letter); };
  return text('\'', join(word, "", within_quotes), '\'');
}

}  // namespace graft::cli
