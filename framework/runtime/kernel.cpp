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

Kernel::Kernel(KernelSchedule schedule, const ir::Nodes& nodes, const Backend& backend, StageCache& stages,
               ForkLedger& forks)
    : backend_(backend),
      forks_(forks),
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
  part_bytes_ = round_up(partial_bytes_ + passing_bytes, workspace_alignment);
  for (std::vector<Share>& shares : schedule.parts)
    parts_.push_back({.shares = std::move(shares), .seconds = std::vector<double>(stage_count)});
}

void Kernel::run(void* const* addresses, std::byte* workspace, KernelInfo* profile) {
  const Run run{.addresses = addresses, .workspace = workspace, .is_timed = profile != nullptr};
  if (profile == nullptr) return run_parts(run);
  add_seconds(&profile->seconds, [&] { run_parts(run); });
  ++profile->calls;
  add_stage_times(*profile);
}

void Kernel::add_stage_times(KernelInfo& profile) {
  for (size_t stage = 0; stage < info_.stages.size(); ++stage) {
    double slowest = 0;
    for (Part& part : parts_) slowest = std::max(slowest, std::exchange(part.seconds[stage], 0));
    profile.stages[stage].seconds += slowest;
  }
}

void Kernel::run_parts(const Run& run) {
  if (library_threads_ > 1) {
    const LibraryThreads threads(library_threads_);
    const FlushOnWorkers flush(backend_, library_threads_);
    run_part(0, run);
  } else if (parts_.size() == 1) {
    run_part(0, run);
  } else if (const Clock::time_point now = Clock::now(); forks_.allows_fork(now)) {
    fork(run, now);
  } else {
    for (size_t part = 0; part < parts_.size(); ++part) run_part(part, run);
  }
  if (partial_bytes_ > 0) join_partials(run);
}

void Kernel::fork(const Run& run, Clock::time_point start) {
  const auto threads = static_cast<int>(parts_.size());
  const HostFloatSettings host(backend_);
#pragma omp parallel for schedule(static, 1) num_threads(threads)
  for (size_t part = 0; part < parts_.size(); ++part) {
    const Clock::time_point begun = Clock::now();
    try {
      const FlushDenormals flush(backend_);
      const LibraryThreads one(1);  // A list in OMP_NUM_THREADS resets the count in each region.
      run_part(part, run);
    } catch (...) {
      parts_[part].failure = std::current_exception();
    }
    parts_[part].duration = Clock::now() - begun;
  }
  const Clock::time_point now = Clock::now();
  // The quickest part is the least likely to have been interrupted.
  const Clock::duration quickest = std::ranges::min_element(parts_, {}, &Part::duration)->duration;
  forks_.note(now, now - start, quickest * threads);
  rethrow_first_failure();
}

void Kernel::rethrow_first_failure() {
  std::exception_ptr first;
  for (Part& part : parts_) {
    if (part.failure == nullptr) continue;
    if (first == nullptr) first = part.failure;
    part.failure = nullptr;
  }
  if (first != nullptr) std::rethrow_exception(first);
}

std::byte* Kernel::workspace_of(size_t part, const Run& run) const {
  return run.workspace + static_cast<int64_t>(part) * part_bytes_;
}

void Kernel::run_part(size_t part, const Run& run) {
  std::byte* const workspace = workspace_of(part, run);
  PartContext context{
      .part = part, .addresses = run.addresses, .partials = workspace, .passing = workspace + partial_bytes_};
  for (const Share& share : parts_[part].shares) {
    if (run.is_timed) context.seconds = &parts_[part].seconds[first_stages_[share.section]];
    sections_[share.section].run(context, share);
  }
}

void Kernel::join_partials(const Run& run) const {
  const auto target = [&](const Partial& partial) {
    return run.addresses[static_cast<size_t>(partial.node)];
  };
  for (const Section& section : sections_) {
    for (const Partial& partial : section.partials()) partial.prepare_target(target(partial));
  }
  for (size_t part = 0; part < parts_.size(); ++part) {
    for (const Share& share : parts_[part].shares) {
      for (const Partial& partial : sections_[share.section].partials())
        partial.join(backend_, workspace_of(part, run), target(partial));
    }
  }
}

}  // namespace graft::runtime
