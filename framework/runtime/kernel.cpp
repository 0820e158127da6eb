#include "framework/runtime/kernel.h"

#include <algorithm>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/denormals.h"
#include "framework/runtime/stopwatch.h"
#include "framework/runtime/threads.h"

namespace graft::runtime {
namespace {

// Some CPUs fetch cache lines in pairs, and threads' workspaces should not share a pair.
constexpr int64_t workspace_alignment = 2 * alignment;

}  // namespace

Kernel::Kernel(KernelSchedule schedule, const ir::Nodes& nodes, const Backend& backend, StageCache& stages)
    : backend_(backend),
      joins_(schedule),
      library_threads_(schedule.library_threads),
      partial_bytes_(schedule.partial_bytes),
      info_(std::move(schedule.info)) {
  int64_t passing_bytes = 0;
  size_t stage_count = 0;
  for (const SectionSchedule& each : schedule.sections) {
    const Section& section = sections_.emplace_back(each, nodes, stages);
    passing_bytes = std::max(passing_bytes, section.passing_bytes());
    first_stages_.push_back(stage_count);
    for (size_t stage = 0; stage < section.stage_count(); ++stage)
      info_.stages[stage_count + stage].implementation = section.implementation(stage);
    stage_count += section.stage_count();
  }
  workspace_bytes_ = round_up(partial_bytes_ + passing_bytes, workspace_alignment);
  for (std::vector<Share>& shares : schedule.parts)
    parts_.push_back({.shares = std::move(shares), .seconds = std::vector<double>(stage_count)});
}

void Kernel::rename(const Renaming& renaming) {
  for (Section& section : sections_) section.rename(renaming);
  joins_.rename(renaming);
}

void Kernel::run(const Run& run) {
  if (run.profile == nullptr) return run_phases(run);
  add_seconds(&run.profile->seconds, [&] { run_phases(run); });
  ++run.profile->calls;
  add_stage_times(*run.profile);
}

void Kernel::add_stage_times(KernelInfo& profile) {
  for (size_t stage = 0; stage < info_.stages.size(); ++stage) {
    double slowest = 0;
    for (Part& part : parts_) slowest = std::max(slowest, std::exchange(part.seconds[stage], 0));
    profile.stages[stage].seconds += slowest;
  }
}

void Kernel::run_phases(const Run& run) {
  if (starts_threads()) {
    const LibraryThreads threads(library_threads_);
    const FlushOnWorkers flush(backend_, library_threads_);
    run_part(0, run);
  } else if (parts_.size() == 1) {
    run_part(0, run);
  } else {
    run.team.run_phase(parts_.size(), [&](size_t part) { run_part(part, run); });
  }
  if (joins_.parts() == 0) return;
  run.team.run_phase(joins_.parts(),
                     [&](size_t part) { joins_.run(part, backend_, run.addresses, run.workspaces); });
}

void Kernel::run_part(size_t part, const Run& run) {
  std::byte* const workspace = run.workspaces[part];
  PartContext context{
      .part = part, .addresses = run.addresses, .partials = workspace, .passing = workspace + partial_bytes_};
  for (const Share& share : parts_[part].shares) {
    if (run.profile != nullptr) context.seconds = &parts_[part].seconds[first_stages_[share.section]];
    sections_[share.section].run(context, share);
  }
}

}  // namespace graft::runtime
