#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "framework/runtime/joins.h"
#include "framework/runtime/section.h"
#include "framework/runtime/team.h"

namespace graft::runtime {

/// A kernel, bound to compiled stages. Its parts are one phase of the team, and its joins another.
class Kernel {
 public:
  /// What a run has to work with.
  struct Run {
    Team& team;
    /// Of every node.
    void* const* addresses = nullptr;
    /// One for each part.
    std::span<std::byte* const> workspaces;
    /// If set, the call's times are added to it.
    KernelInfo* profile = nullptr;
  };

  Kernel(KernelSchedule schedule, const ir::Nodes& nodes, const Backend& backend, StageCache& stages);

  /// Makes a copy of a kernel into its twin. Its description stays that of the original.
  void rename(const Renaming& renaming);

  size_t parts() const { return parts_.size(); }
  /// Whether its library call starts threads itself, which it cannot while a team stands by.
  bool starts_threads() const { return library_threads_ > 1; }
  /// Of each part.
  int64_t workspace_bytes() const { return workspace_bytes_; }
  const KernelInfo& info() const { return info_; }
  /// It can then no longer be profiled.
  void drop_info() { info_ = {}; }

  void run(const Run& run);

 private:
  /// One thread's work.
  struct Part {
    std::vector<Share> shares;
    /// For each stage, in a profile.
    std::vector<double> seconds;
  };

  void run_phases(const Run& run);
  void run_part(size_t part, const Run& run);
  void add_stage_times(KernelInfo& profile);

  const Backend& backend_;
  std::vector<Section> sections_;
  /// Where each section's stages start among those of the kernel.
  std::vector<size_t> first_stages_;
  std::vector<Part> parts_;
  Joins joins_;
  int library_threads_;
  int64_t partial_bytes_;
  int64_t workspace_bytes_ = 0;
  KernelInfo info_;
};

}  // namespace graft::runtime
