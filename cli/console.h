#pragma once

#include <chrono>

#include "models/data/open_data.h"
#include "models/train/evaluator.h"

// Words and numbers for people to read.

namespace graft::cli {

/// Only the first of the ranks reports.
bool is_first_rank();

/// A line on standard error, from the first rank.
void say(const std::string& line);

/// Whether standard error is a terminal, on which a line of progress can replace the last.
bool can_draw_over();
constexpr const char* erase_to_end = "\033[K";  // Of the terminal's line.

/// The time from one line of progress to the next.
std::chrono::milliseconds progress_pause();

/// An `OnProgress` that says a line every few seconds, and so nothing of work that is quick.
void say_progress(std::string_view work, int64_t done, int64_t all);

void say_notes(const std::vector<std::string>& notes);
inline void say_notes(const Data& data) { say_notes(data.notes); }

/// To four significant digits.
std::string rounded(double number);

/// "91.82%"
std::string percent(double share);

// With spaces, to fill so many columns of a terminal.
std::string padded(const std::string& words, int width);
std::string right_aligned(const std::string& words, int width);

/// "loss 0.2314, accuracy 91.82%"
std::string scores_text(const Scores& scores);

/// "42 s", "3 min 05 s", "2 h 10 min"
std::string duration_text(double seconds);

/// Quoted, if a shell would take it for anything but this one word.
std::string shell_word(const std::string& word);

}  // namespace graft::cli
