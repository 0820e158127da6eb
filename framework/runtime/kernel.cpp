#include "framework/runtime/kernel.h"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <utility>

#include "framework/ir/rows.h"
#include "framework/ir/visit.h"
#include "framework/runtime/buffer.h"
#include "framework/runtime/denormals.h"
#include "framework/runtime/threads.h"

namespace graft::runtime {

Kernel::Kernel(const ir::Function& function, const ir::Nodes& nodes, int threads, const Backend& backend,
               StageCache& stages, ForkLedger& forks)
    : backend_(backend), forks_(forks) {
  SectionSetting setting{.nodes = nodes,
                         .stages = stages,
                         .locals = {function.locals.begin(), function.locals.end()},
                         .max_parts = static_cast<size_t>(threads)};
  std::vector<double> costs;
  std::map<ir::NodeId, size_t> writers;
  for (const ir::Statement& section : function.body) {
    costs.push_back(0);
    ir::iter(section, [&](const ir::Assignment& assignment) {
      costs.back() += ir::estimated_microseconds(assignment);
      const auto [writer, is_new] = writers.try_emplace(assignment.target.node, costs.size());
      if (writer->second != costs.size()) setting.shared_targets.insert(writer->first);
      if (is_new && !setting.locals.contains(writer->first))
        info_.stores.push_back(name_of(nodes, writer->first));
    });
  }

  // One more thread for each share of the work that is worth its fork.
  const double cost = std::accumulate(costs.begin(), costs.end(), 0.0);
  const int useful = static_cast<int>(std::clamp<double>(cost / ir::fork_microseconds, 1, threads));
  const auto& first = std::get<ir::Section>(function.body.front());
  if (costs.size() > 1 || first.rows > 1) {
    parts_ = setting.parts = static_cast<size_t>(useful);
  } else if (first.body.size() == 1 && std::get<ir::Assignment>(first.body[0]).engine != ir::Engine::vector) {
    library_threads_ = setting.library_threads = guaranteed_threads(useful);
  }

  int64_t passing_bytes = 0;
  for (const ir::Statement& statement : function.body) {
    const Section& section = sections_.emplace_back(std::get<ir::Section>(statement), setting);
    passing_bytes = std::max(passing_bytes, section.passing_bytes());
    first_stages_.push_back(info_.stages.size());
    info_.stages.insert(info_.stages.end(), section.info().begin(), section.info().end());
  }
  share_out(costs);
  lasting_bytes_ = setting.lasting_bytes;
  part_bytes_ = round_up(lasting_bytes_ + passing_bytes, 2 * alignment);
  info_.threads = std::max(static_cast<int>(parts_), library_threads_);
  seconds_.assign(parts_, std::vector<double>(info_.stages.size()));
  failures_.resize(parts_);
  durations_.resize(parts_);
}

// A thread keeps the same rows from one kernel to the next, and so finds them in its own cache.
void Kernel::share_out(const std::vector<double>& costs) {
  shares_.resize(parts_);
  std::vector<double> loads(parts_);
  for (size_t section = 0; section < sections_.size(); ++section) {
    const int64_t slices = sections_[section].slices();
    const int64_t takers = std::min(slices, static_cast<int64_t>(parts_));
    for (int64_t taker = 0; taker < takers; ++taker) {
      const auto part =
          static_cast<size_t>(takers == 1 ? std::ranges::min_element(loads) - loads.begin() : taker);
      shares_[part].push_back({section, slices * taker / takers, slices * (taker + 1) / takers});
      loads[part] += costs[section] / static_cast<double>(takers);
    }
  }
  std::erase_if(shares_, [](const std::vector<Share>& shares) { return shares.empty(); });
  parts_ = shares_.size();
}

void Kernel::run(void* const* addresses, std::byte* workspace, KernelInfo* profile) {
  if (profile == nullptr) return run_parts(addresses, workspace, false);
  const auto start = std::chrono::steady_clock::now();
  run_parts(addresses, workspace, true);
  profile->seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++profile->calls;
  for (size_t stage = 0; stage < info_.stages.size(); ++stage) {
    double slowest = 0;
    for (std::vector<double>& seconds : seconds_)
      slowest = std::max(slowest, std::exchange(seconds[stage], 0));
    profile->stages[stage].seconds += slowest;
  }
}

void Kernel::run_parts(void* const* addresses, std::byte* workspace, bool is_timed) {
  if (library_threads_ > 1) {
    const LibraryThreads threads(library_threads_);
    const FlushOnWorkers flush(backend_, library_threads_);
    run_part(0, addresses, workspace, is_timed);
  } else if (parts_ == 1) {
    run_part(0, addresses, workspace, is_timed);
  } else if (const auto now = ForkLedger::Clock::now(); forks_.allows_fork(now)) {
    fork(addresses, workspace, is_timed, now);
  } else {
    for (size_t part = 0; part < parts_; ++part) run_part(part, addresses, workspace, is_timed);
  }
  if (lasting_bytes_ > 0) join_partials(addresses, workspace);
}

void Kernel::fork(void* const* addresses, std::byte* workspace, bool is_timed,
                  ForkLedger::Clock::time_point start) {
  using Clock = ForkLedger::Clock;
  const HostFloatSettings host(backend_);
#pragma omp parallel for schedule(static, 1) num_threads(static_cast<int>(parts_))
  for (size_t part = 0; part < parts_; ++part) {
    const Clock::time_point begun = Clock::now();
    try {
      const FlushDenormals flush(backend_);
      const LibraryThreads one(1);  // A list in OMP_NUM_THREADS resets the count in each region.
      run_part(part, addresses, workspace, is_timed);
    } catch (...) {
      failures_[part] = std::current_exception();
    }
    durations_[part] = Clock::now() - begun;
  }
  // The quickest part is the least likely to have been interrupted.
  const Clock::time_point now = Clock::now();
  forks_.note(now, now - start, std::ranges::min(durations_) * static_cast<int>(parts_));
  if (const auto failed =
          std::ranges::find_if(failures_, [](const auto& failure) { return failure != nullptr; });
      failed != failures_.end()) {
    const std::exception_ptr first = std::exchange(*failed, nullptr);
    std::ranges::fill(failures_, nullptr);
    std::rethrow_exception(first);
  }
}

void Kernel::run_part(size_t part, void* const* addresses, std::byte* workspace, bool is_timed) {
  std::byte* const own = workspace + static_cast<int64_t>(part) * part_bytes_;
  for (const auto& [section, first_slice, end_slice] : shares_[part]) {
    double* const seconds = is_timed ? seconds_[part].data() + first_stages_[section] : nullptr;
    sections_[section].run({part, addresses, own, own + lasting_bytes_, seconds}, first_slice, end_slice);
  }
}

void Kernel::join_partials(void* const* addresses, std::byte* workspace) const {
  const auto target = [&](const Partial& partial) { return addresses[static_cast<size_t>(partial.node)]; };
  for (const Section& section : sections_) {
    for (const Partial& partial : section.partials()) {
      if (partial.reset)
        fill_neutral({target(partial)}, ElementType::f32, partial.accumulator, 0, partial.elements);
    }
  }
  for (size_t part = 0; part < parts_; ++part) {
    for (const Share& share : shares_[part]) {
      for (const Partial& partial : sections_[share.section].partials()) {
        partial.join(backend_, workspace + static_cast<int64_t>(part) * part_bytes_, target(partial));
      }
    }
  }
}

}  // namespace graft::runtime
