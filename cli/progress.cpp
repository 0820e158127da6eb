#include "cli/progress.h"

#include <cmath>
#include <iostream>
#include <sstream>
#include <utility>

#include <indicators/progress_bar.hpp>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/console.h"

namespace graft::cli {
namespace {

using namespace std::chrono_literals;
using Seconds = std::chrono::duration<double>;

constexpr Seconds between_validations = 500ms;  // A small table has hundreds of epochs a second.
constexpr int64_t most_skips_shown = 3;         // The end of the run tells how many there were.
constexpr int64_t narrowest_bar = 5;
constexpr int64_t widest_bar = 30;

int64_t terminal_columns() {
  constexpr int64_t usual_columns = 80;
  winsize size{};
  const bool is_known = ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return is_known ? size.ws_col : usual_columns;
}

std::string place_of(const StepReport& report) {
  return text("epoch ", report.epoch, ", step ", report.step, '/', report.steps);
}

}  // namespace

void ProgressDisplay::show_step(const StepReport& report) {
  ++steps_;
  const int64_t tokens = report.tokens > 0 ? report.tokens : report.samples * window_;
  stretch_.samples_or_tokens += window_ > 0 ? tokens : report.samples;
  if (!report.skipped) {
    ++stretch_.losses;
    stretch_.loss_sum += report.loss;
  } else if (++skipped_ <= most_skips_shown) {
    erase_bar();
    say(place_of(report) + ": skipped, as its gradients are not finite");
  }

  const Clock::time_point now = Clock::now();
  const Seconds elapsed = now - stretch_.start;
  if (elapsed < progress_pause() && report.step < report.steps) return;

  const double mean_loss = stretch_.loss_sum / stretch_.losses;
  const double speed = stretch_.samples_or_tokens / elapsed.count();
  const char* const unit = window_ > 0 ? " tokens/s, " : " samples/s, ";
  const double seconds_a_step = Seconds(now - start_).count() / steps_;
  const double seconds_left = seconds_a_step * (report.steps - report.step);
  const std::string figures = text("loss ", rounded(mean_loss), ", ", std::llround(speed), unit,
                                   duration_text(seconds_left), " left");
  stretch_ = {};
  if (can_draw_over()) {
    draw_bar(report, figures);
  } else {
    say(place_of(report) + ": " + figures);
  }
}

void ProgressDisplay::start(int64_t window) {
  window_ = window;
  stretch_ = {};
  start_ = stretch_.start;
}

void ProgressDisplay::show_validation(const StepReport& report, const Scores& scores) {
  if (Clock::now() - last_validation_ < between_validations && report.step < report.steps) return;
  last_validation_ = Clock::now();
  erase_bar();
  say(place_of(report) + ": validation " + scores_text(scores));
}

void ProgressDisplay::draw_bar(const StepReport& report, const std::string& figures) {
  namespace option = indicators::option;
  const int64_t columns = terminal_columns() - 1;
  const std::string place = place_of(report) + ' ';
  const int64_t room = columns - std::ssize(place) - std::ssize(figures) - std::ssize("[] ");
  std::ostringstream line;
  if (room < narrowest_bar) {
    line << '\r' << place << figures;
  } else {
    indicators::ProgressBar(option::Stream{line}, option::BarWidth{std::min(room, widest_bar)},
                            option::PrefixText{place}, option::PostfixText{figures},
                            option::MaxProgress{report.steps + 1})
        .set_progress(report.step);
  }
  // A line that wraps cannot be drawn over, and the library pads it to the width of standard output.
  const std::string drawn = line.str();
  const size_t padding_start = drawn.find('\r', 1);
  const size_t length = std::min<size_t>(padding_start, columns + 1);
  std::cerr << drawn.substr(0, length) + erase_to_end;
  has_bar_ = true;
}

void ProgressDisplay::erase_bar() {
  if (std::exchange(has_bar_, false)) std::cerr << text('\r', erase_to_end);
}

}  // namespace graft::cli
