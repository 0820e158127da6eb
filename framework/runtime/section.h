#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "framework/runtime/program_schedule.h"
#include "framework/runtime/stage_cache.h"

namespace graft::runtime {

/// One thread's view of a run.
struct PartContext {
  size_t part = 0;
  /// Of every node.
  void* const* addresses = nullptr;
  /// The start of its workspace, which lasts for the whole kernel.
  std::byte* partials = nullptr;
  /// The rest of its workspace, which each section reuses.
  std::byte* passing = nullptr;
  /// If set, each stage of the section adds its time to its entry.
  double* seconds = nullptr;
};

/// A section, bound to compiled stages. They run one after another on each slice of its rows, so that what
/// passes between them stays in cache.
///
/// Its passing memory holds, in this order: the locals, what each stage keeps from slice to slice, the table
/// of one call's operands, and one call's scratch.
class Section {
 public:
  Section(const SectionSchedule& schedule, const ir::Nodes& nodes, StageCache& stages);

  void rename(const Renaming& renaming);

  size_t stage_count() const { return calls_.size(); }
  const std::string& implementation(size_t stage) const { return calls_[stage].stage->implementation; }
  int64_t passing_bytes() const { return passing_bytes_; }

  void run(const PartContext& context, const Share& share) const;

 private:
  struct Operand {
    enum class Home : uint8_t { shared, local, partial };

    ir::NodeId node = ir::NodeId::none;
    Home home = Home::shared;
    /// Of a local or a partial, in its part of the workspace.
    int64_t offset = 0;
    int64_t row_elements = 0;
  };
  struct Reset {
    size_t operand = 0;
    ir::Accumulator accumulator = ir::Accumulator::add;
    int64_t elements = 0;
  };
  struct Call {
    Stage* stage = nullptr;
    /// Of the stage's first iterator.
    int64_t values_per_row = 1;
    std::vector<Operand> operands;
    std::vector<Reset> resets;
    int64_t kept_offset = 0;
  };

  Operand locate(ir::NodeId node, const SectionSchedule& schedule) const;
  Call bind(const StageSchedule& stage, const SectionSchedule& schedule, StageCache& stages) const;
  void lay_out_passing_memory();

  StageContext enter(const Call& call, const PartContext& context, int64_t first_row) const;
  void run_tasks(const PartContext& context, const Share& share) const;
  void run_call(const Call& call, const PartContext& context, const Share& share, int64_t slice) const;
  void run_rows(const Call& call, const PartContext& context, Slice rows) const;
  void run_stage(const Call& call, const StageContext& stage, Slice slice) const;

  const ir::Nodes* nodes_;
  int64_t rows_;
  int64_t slice_rows_;
  bool has_tasks_;
  int64_t local_bytes_;
  std::vector<Partial> partials_;
  std::vector<Call> calls_;
  int64_t table_offset_ = 0;
  int64_t scratch_offset_ = 0;
  int64_t passing_bytes_ = 0;
};

}  // namespace graft::runtime
