#pragma once

#include <exception>

#include "framework/runtime/fork_ledger.h"
#include "framework/runtime/section.h"

namespace graft::runtime {

/// A fused group, compiled: independent sections whose slices are shared out among the threads of one
/// parallel region, or run on the calling thread if that would not pay.
class Kernel {
 public:
  Kernel(const ir::Function& function, const ir::Nodes& nodes, int threads, const Backend& backend,
         StageCache& stages, ForkLedger& forks);

  int64_t workspace_bytes() const { return part_bytes_ * static_cast<int64_t>(parts_); }
  const KernelInfo& info() const { return info_; }

  /// With a profile, adds this call's times to it.
  void run(void* const* addresses, std::byte* workspace, KernelInfo* profile);

 private:
  struct Share {
    size_t section;
    int64_t first_slice;
    int64_t end_slice;
  };

  void share_out(const std::vector<double>& costs);
  void run_parts(void* const* addresses, std::byte* workspace, bool is_timed);
  void fork(void* const* addresses, std::byte* workspace, bool is_timed, ForkLedger::Clock::time_point start);
  void run_part(size_t part, void* const* addresses, std::byte* workspace, bool is_timed);
  void join_partials(void* const* addresses, std::byte* workspace) const;

  const Backend& backend_;
  ForkLedger& forks_;
  std::vector<Section> sections_;
  size_t parts_ = 1;
  int library_threads_ = 1;
  std::vector<std::vector<Share>> shares_;  ///< For each part.
  int64_t lasting_bytes_ = 0;
  int64_t part_bytes_ = 0;
  KernelInfo info_;
  std::vector<size_t> first_stages_;          ///< Of each section, in `info_`.
  std::vector<std::vector<double>> seconds_;  ///< For each part and stage.
  std::vector<std::exception_ptr> failures_;
  std::vector<ForkLedger::Clock::duration> durations_;
};

}  // namespace graft::runtime
