#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <vector>

#include "framework/runtime/fork_ledger.h"
#include "framework/runtime/section.h"

namespace graft::runtime {

/// A kernel, bound to compiled stages. Its parts run in one parallel region or, if there is just one or the
/// cores are taken, on the calling thread.
class Kernel {
 public:
  Kernel(KernelSchedule schedule, const ir::Nodes& nodes, const Backend& backend, StageCache& stages,
         ForkLedger& forks);

  int64_t workspace_bytes() const { return part_bytes_ * std::ssize(parts_); }
  const KernelInfo& info() const { return info_; }

  /// With a profile, adds this call's times to it.
  void run(void* const* addresses, std::byte* workspace, KernelInfo* profile);

 private:
  using Clock = ForkLedger::Clock;

  /// One thread's work, and what it reports back.
  struct Part {
    std::vector<Share> shares;
    /// For each stage, in a profile.
    std::vector<double> seconds;
    Clock::duration duration{};
    std::exception_ptr failure;
  };
  struct Run {
    void* const* addresses = nullptr;
    std::byte* workspace = nullptr;
    bool is_timed = false;
  };

  std::byte* workspace_of(size_t part, const Run& run) const;
  void run_parts(const Run& run);
  void fork(const Run& run, Clock::time_point start);
  void rethrow_first_failure();
  void run_part(size_t part, const Run& run);
  void join_partials(const Run& run) const;
  void add_stage_times(KernelInfo& profile);

  const Backend& backend_;
  ForkLedger& forks_;
  std::vector<Section> sections_;
  /// Where each section's stages start among those of the kernel.
  std::vector<size_t> first_stages_;
  std::vector<Part> parts_;
  int library_threads_;
  int64_t partial_bytes_;
  int64_t part_bytes_ = 0;
  KernelInfo info_;
};

}  // namespace graft::runtime
