#include "framework/runtime/plan.h"

#include <algorithm>
#include <format>

#include "framework/base/text.h"

namespace graft {
namespace {

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t shown = 4;
  if (names.size() <= shown) return join(names, ", ");
  return text(join(std::vector(names.begin(), names.begin() + shown - 1), ", "), " and ",
              names.size() - shown + 1, " more");
}

std::string timing(const StageInfo& stage, int64_t calls) {
  const double rate = (stage.flops > 0 ? stage.flops : stage.bytes) * static_cast<double>(calls) /
                      std::max(stage.seconds, 1e-9) / 1e9;
  return std::format("{:9.1f} us {:5.0f} {:8}", stage.seconds * 1e6, rate,
                     stage.flops > 0 ? "GFLOP/s" : "GB/s");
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

std::string to_string(const Plan& plan) {
  double seconds = 0;
  for (const KernelInfo& kernel : plan.kernels) seconds += kernel.seconds;
  std::string lines =
      text(plan.kernels.size(), plan.kernels.size() == 1 ? " kernel" : " kernels", ", arena ",
           bytes_text(plan.arena_bytes), seconds > 0 ? std::format(", {:.3f} ms", seconds * 1e3) : "", '\n');
  size_t number = 0;
  for (const KernelInfo& kernel : plan.kernels) {
    lines += std::format("{:4}  {} thread{}", ++number, kernel.threads, kernel.threads == 1 ? "" : "s");
    if (seconds > 0) lines += std::format(", {:.1f} us", kernel.seconds * 1e6);
    lines += kernel.calls > 1 ? text(" in ", kernel.calls, " calls\n") : "\n";
    for (const StageInfo& stage : kernel.stages) {
      lines +=
          std::format("      {}{:29}{}{}{}{}\n", seconds > 0 ? timing(stage, kernel.calls) : "", stage.kind,
                      some_of(stage.writes), stage.reads.empty() ? "" : " = ", some_of(stage.reads),
                      stage.implementation.empty() ? "" : text("  (", stage.implementation, ')'));
    }
  }
  return lines;
}

}  // namespace graft
