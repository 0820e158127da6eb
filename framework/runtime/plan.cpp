#include "framework/runtime/plan.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <map>
#include <utility>

#include "framework/base/error.h"
#include "framework/base/text.h"

namespace graft {
namespace {

// The widths of the columns, in characters.
constexpr size_t number_width = 4;
constexpr size_t time_width = 9;
constexpr size_t rate_width = 5;
constexpr size_t unit_width = 8;
constexpr size_t kind_width = 29;    // "convolution to filter" and a gap.
constexpr size_t reason_width = 14;  // "library call" and two spaces.

// Of the lines under a kernel.
constexpr const char* indent = "      ";

std::string aligned_right(const std::string& cell, size_t width) {
  return std::string(width - std::min(width, cell.size()), ' ') + cell;
}

std::string aligned_left(std::string cell, size_t width) {
  cell.resize(std::max(width, cell.size()), ' ');
  return cell;
}

std::string with_decimals(double number, int decimals) {
  std::array<char, 64> digits{};
  const auto result =
      std::to_chars(digits.data(), digits.data() + digits.size(), number, std::chars_format::fixed, decimals);
  return {digits.data(), result.ptr};
}

// "a, b, c and 5 more"
std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t most_items = 4;
  if (names.size() <= most_items) return join(names, ", ");
  const std::vector shown(names.begin(), names.begin() + most_items - 1);
  return text(join(shown, ", "), " and ", names.size() - shown.size(), " more");
}

// A product is rated by its operations, and all else by its bytes.
std::string time_and_rate(const StageInfo& stage, int64_t calls) {
  constexpr double clock_tick = 1e-9;
  const bool is_product = stage.flops > 0;
  const double work = (is_product ? stage.flops : stage.bytes) * static_cast<double>(calls);
  const double per_second = work / std::max(stage.seconds, clock_tick);
  const std::string time = aligned_right(with_decimals(stage.seconds * 1e6, 1), time_width);
  const std::string rate = aligned_right(with_decimals(per_second / 1e9, 0), rate_width);
  return text(time, " us ", rate, ' ', aligned_left(is_product ? "GFLOP/s" : "GB/s", unit_width));
}

std::string what_it_computes(const StageInfo& stage) {
  std::string line = aligned_left(stage.kind, kind_width) + some_of(stage.writes);
  if (!stage.reads.empty()) line += " = " + some_of(stage.reads);
  if (!stage.implementation.empty()) line += text("  (", stage.implementation, ')');
  return line;
}

std::string stage_lines(const KernelInfo& kernel, bool has_times) {
  std::string lines;
  for (const StageInfo& stage : kernel.stages) {
    lines += indent;
    if (has_times) lines += time_and_rate(stage, kernel.calls);
    lines += what_it_computes(stage) + '\n';
  }
  return lines;
}

std::string candidate_lines(const KernelInfo& kernel) {
  std::string lines;
  for (const CandidateInfo& candidate : kernel.candidates) {
    lines += indent + aligned_left(candidate.reason, reason_width) + candidate.head;
    if (!candidate.embeds.empty()) lines += "  embeds " + join(candidate.embeds, ", ");
    lines += '\n';
  }
  return lines;
}

std::string threads_text(int threads) { return text(threads, threads == 1 ? " thread" : " threads"); }

std::string milliseconds_text(double seconds) { return with_decimals(seconds * 1e3, 3) + " ms"; }

std::string percent_text(double part, double whole) {
  return with_decimals(whole > 0 ? 100 * part / whole : 0, 1) + '%';
}

std::string kernel_heading(size_t number, const KernelInfo& kernel, bool has_times) {
  std::string line = text(aligned_right(text(number), number_width), "  ", threads_text(kernel.threads));
  if (has_times) line += text(", ", with_decimals(kernel.seconds * 1e6, 1), " us");
  if (kernel.calls > 1) line += text(" in ", kernel.calls, " calls");
  return line;
}

const Simulation& simulation_of(const Plan& plan) {
  if (!plan.simulation) throw Error("this plan is no simulation: ask Routine::simulate for one");
  return *plan.simulation;
}

// Kernels with the same times, as those of equal layers have.
struct Loss {
  size_t first_kernel = 0;
  int kernels = 0;
  double idle_seconds = 0;  // Of the average thread.
};

std::vector<Loss> largest_losses(const Plan& plan) {
  constexpr size_t most_losses = 10;
  std::map<std::pair<double, double>, Loss> by_times;
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    const KernelInfo& kernel = plan.kernels[i];
    Loss& loss =
        by_times.try_emplace({kernel.seconds, kernel.busy_seconds}, Loss{.first_kernel = i}).first->second;
    ++loss.kernels;
    loss.idle_seconds += kernel.seconds - kernel.busy_seconds / simulation_of(plan).threads;
  }
  std::vector<Loss> losses;
  for (const auto& [times, loss] : by_times) {
    if (loss.idle_seconds > 0) losses.push_back(loss);
  }
  std::ranges::stable_sort(losses, std::greater{}, &Loss::idle_seconds);
  losses.resize(std::min(losses.size(), most_losses));
  return losses;
}

std::string loss_lines(const Plan& plan) {
  const Simulation& simulation = simulation_of(plan);
  double busy = 0;
  for (const KernelInfo& kernel : plan.kernels) busy += kernel.busy_seconds;
  const double idle = plan.seconds() - busy / simulation.threads;
  std::string lines =
      text("The threads do ", percent_text(busy, simulation.one_thread_seconds),
           " of one thread's work, and wait for ", percent_text(idle, plan.seconds()), " of the time.\n");
  lines += "Not simulated: the cores' shared memory bandwidth and power, and exchanges between replicas.\n";
  for (const Loss& loss : largest_losses(plan)) {
    const KernelInfo& kernel = plan.kernels[loss.first_kernel];
    lines += kernel_heading(loss.first_kernel + 1, kernel, /*has_times=*/true);
    if (loss.kernels > 1) lines += text(", and ", loss.kernels - 1, " more like it");
    lines += text(": ", percent_text(loss.idle_seconds, plan.seconds()), " of the time is lost here\n");
    lines += stage_lines(kernel, /*has_times=*/true);
  }
  return lines;
}

}  // namespace

double Plan::seconds() const {
  double total = 0;
  for (const KernelInfo& kernel : kernels) total += kernel.seconds;
  return total;
}

double Plan::simulated_speedup() const {
  const double alone = simulation_of(*this).one_thread_seconds;
  return seconds() > 0 ? alone / seconds() : 1;
}

bool Plan::stores(const std::string& name) const {
  return std::ranges::any_of(
      kernels, [&](const KernelInfo& kernel) { return std::ranges::count(kernel.stores, name) > 0; });
}

std::vector<StageInfo> Plan::stages() const {
  std::vector<StageInfo> all;
  for (const KernelInfo& kernel : kernels) all.insert(all.end(), kernel.stages.begin(), kernel.stages.end());
  return all;
}

std::string to_string(const Plan& plan, PlanView view) {
  const bool has_times = plan.seconds() > 0;

  std::string lines = text(plan.kernels.size(), plan.kernels.size() == 1 ? " kernel" : " kernels");
  lines += ", arena " + bytes_text(plan.arena_bytes);
  if (has_times) lines += ", " + milliseconds_text(plan.seconds());
  if (plan.simulation) {
    lines += text(" simulated on ", threads_text(plan.simulation->threads));
    lines += text(", a speed-up of ", with_decimals(plan.simulated_speedup(), 2));
  }
  lines += '\n';
  if (view == PlanView::losses) return lines + loss_lines(plan);

  size_t number = 0;
  for (const KernelInfo& kernel : plan.kernels) {
    lines += kernel_heading(++number, kernel, has_times) + '\n';
    lines += view == PlanView::stages ? stage_lines(kernel, has_times) : candidate_lines(kernel);
  }
  return lines;
}

}  // namespace graft
