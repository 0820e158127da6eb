#include "framework/runtime/plan.h"

#include <algorithm>
#include <array>
#include <charconv>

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

std::string stage_lines(const KernelInfo& kernel, bool is_profile) {
  std::string lines;
  for (const StageInfo& stage : kernel.stages) {
    lines += indent;
    if (is_profile) lines += time_and_rate(stage, kernel.calls);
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

}  // namespace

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
  double seconds = 0;
  for (const KernelInfo& kernel : plan.kernels) seconds += kernel.seconds;
  const bool is_profile = seconds > 0;

  std::string lines = text(plan.kernels.size(), plan.kernels.size() == 1 ? " kernel" : " kernels");
  lines += ", arena " + bytes_text(plan.arena_bytes);
  if (is_profile) lines += text(", ", with_decimals(seconds * 1e3, 3), " ms");
  lines += '\n';

  size_t number = 0;
  for (const KernelInfo& kernel : plan.kernels) {
    lines += aligned_right(text(++number), number_width);
    lines += text("  ", kernel.threads, kernel.threads == 1 ? " thread" : " threads");
    if (is_profile) lines += text(", ", with_decimals(kernel.seconds * 1e6, 1), " us");
    if (kernel.calls > 1) lines += text(" in ", kernel.calls, " calls");
    lines += '\n';
    lines += view == PlanView::stages ? stage_lines(kernel, is_profile) : candidate_lines(kernel);
  }
  return lines;
}

}  // namespace graft
