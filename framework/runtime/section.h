#pragma once

#include <map>

#include "framework/base/rounding.h"
#include "framework/runtime/partial.h"
#include "framework/runtime/plan.h"
#include "framework/runtime/stage_cache.h"

namespace graft::runtime {

/// What a kernel tells the sections that it compiles.
struct SectionSetting {
  const ir::Nodes& nodes;
  StageCache& stages;
  std::set<ir::NodeId> locals;          ///< They live for one slice.
  std::set<ir::NodeId> shared_targets;  ///< Several sections accumulate into them.
  size_t max_parts = 1;
  size_t parts = 1;
  int library_threads = 1;
  /// Each thread's workspace starts with memory that lasts for the whole kernel, which sections add to.
  int64_t lasting_bytes = 0;
};

/// One thread's view of a run.
struct PartContext {
  size_t part = 0;
  void* const* addresses = nullptr;  ///< Of every node.
  std::byte* lasting = nullptr;
  std::byte* passing = nullptr;  ///< The rest of its workspace, which each section reuses.
  double* seconds = nullptr;     ///< If set, each stage adds its time.
};

/// An ir::Section, compiled: stages that run one after another on each slice of its rows, so that what passes
/// between them stays in cache.
class Section {
 public:
  Section(const ir::Section& section, SectionSetting& setting);

  int64_t slices() const { return divide_up(rows_, slice_rows_); }
  int64_t passing_bytes() const { return passing_bytes_; }
  const std::vector<Partial>& partials() const { return partials_; }
  const std::vector<StageInfo>& info() const { return info_; }

  void run(const PartContext& context, int64_t first_slice, int64_t end_slice) const;

 private:
  struct Operand {
    enum class Home : uint8_t { shared, local, partial };
    ir::NodeId node;
    Home home = Home::shared;
    int64_t offset = 0;
    int64_t row_elements = 0;
  };
  struct Reset {
    size_t operand;
    ir::Accumulator accumulator;
  };
  struct Call {
    Stage* stage = nullptr;
    int64_t scale = 1;  ///< Values of its first iterator for each row.
    std::vector<Operand> operands;
    std::vector<Reset> resets;
    int64_t kept = 0;
  };

  void choose_slice_rows(const ir::Section& section, size_t parts);
  void add_partials(const ir::Section& section, SectionSetting& setting);
  void add_call(const Nest& nest, const std::set<ir::NodeId>& unstored, SectionSetting& setting);
  void place_locals(const std::vector<Nest>& nests, const std::vector<std::set<ir::NodeId>>& unstored,
                    const std::set<ir::NodeId>& locals);
  StageContext enter(const Call& call, const PartContext& context, int64_t first_row) const;
  void run_slice(const Call& call, const PartContext& context, Slice rows) const;

  const ir::Nodes* nodes_;
  int64_t rows_;
  int64_t slice_rows_ = 1;
  std::vector<Call> calls_;
  std::vector<Partial> partials_;
  std::vector<StageInfo> info_;
  std::map<ir::NodeId, Operand> homes_;
  int64_t table_offset_ = 0;
  int64_t scratch_offset_ = 0;
  int64_t passing_bytes_ = 0;
};

}  // namespace graft::runtime
