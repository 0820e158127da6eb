#include "cli/progress.h"

#include <cmath>
#include <cstdlib>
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

int64_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string place_of(const StepReport& report) {
  return text("epoch ", report.epoch, ", step ", report.step, '/', report.steps);
}

}  // namespace

ProgressDisplay::ProgressDisplay() {
  const char* kind = std::getenv("TERM");
  is_terminal_ = ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

void ProgressDisplay::show_step(const StepReport& report) {
  ++steps_;
  stretch_.samples += report.samples;
  if (!report.skipped) {
    ++stretch_.losses;
    stretch_.loss_sum += report.loss;
  } else if (++skipped_ <= 3) {
    erase_bar();
    say(place_of(report) + ": skipped, as its gradients are not finite");
  }

  const Clock::time_point now = Clock::now();
  const Seconds elapsed = now - stretch_.start;
  if (elapsed < (is_terminal_ ? 200ms : 5s) && report.step < report.steps) return;
  const double seconds_left = Seconds(now - start_).count() / steps_ * (report.steps - report.step);
  const std::string figures = text("loss ", rounded(stretch_.loss_sum / stretch_.losses), ", ",
                                   std::llround(stretch_.samples / elapsed.count()), " samples/s, ",
                                   duration_text(seconds_left), " left");
  stretch_ = {};
  if (is_terminal_) {
    draw_bar(report, figures);
  } else {
    say(place_of(report) + ": " + figures);
  }
}

void ProgressDisplay::show_validation(const StepReport& report, const Scores& scores) {
  // A small table has hundreds of epochs a second.
  if (Clock::now() - last_validation_ < 500ms && report.step < report.steps) return;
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
  if (room < 5) {
    line << '\r' << place << figures;
  } else {
    indicators::ProgressBar(option::Stream{line}, option::BarWidth{std::min<int64_t>(room, 30)},
                            option::PrefixText{place}, option::PostfixText{figures},
                            option::MaxProgress{report.steps + 1})
        .set_progress(report.step);
  }
  // A line that wraps cannot be drawn over, and the library pads it to the width of standard output.
  const std::string drawn = line.str();
  std::cerr << drawn.substr(0, std::min<size_t>(drawn.find('\r', 1), columns + 1)) + "\033[K";
  has_bar_ = true;
}

void ProgressDisplay::erase_bar() {
  if (std::exchange(has_bar_, false)) std::cerr << "\r\033[K";
}

}  // namespace graft::cli
