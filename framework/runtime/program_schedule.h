#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "framework/base/rounding.h"
#include "framework/runtime/partial.h"
#include "framework/runtime/plan.h"
#include "framework/runtime/stage.h"

/// What the scheduler has decided about a program. The runtime carries it out.
namespace graft::runtime {

/// Where temporaries lie in the arena.
struct MemoryPlan {
  /// Room for `max_depth` calls of a function, one after another.
  struct Frames {
    int64_t offset = 0;
    int64_t bytes_each = 0;
  };
  static constexpr int64_t nowhere = -1;

  /// A function's locals count from the start of its frame.
  ir::PerNode<int64_t> offsets;
  std::map<ir::NodeId, Frames> frames;
  int64_t bytes = 0;
};

struct StageSchedule {
  Nest nest;
  /// These nodes stay in registers.
  std::set<ir::NodeId> unstored;
  Slicing slicing;
};

/// Stages that run one after another on each slice of their rows. The last slice may be shorter.
struct SectionSchedule {
  int64_t rows = 1;
  int64_t slice_rows = 1;
  /// If it is not 0, the section is one row of one library call, which is cut into this many tasks.
  int64_t tasks = 0;
  std::vector<StageSchedule> stages;
  std::vector<Partial> partials;
  /// Where each node that lives for one slice lies, within `local_bytes` of the thread's workspace.
  std::map<ir::NodeId, int64_t> locals;
  int64_t local_bytes = 0;

  int64_t slices() const { return divide_up(rows, slice_rows); }
  /// Null if the threads have no copies of the node.
  const Partial* partial_of(ir::NodeId node) const {
    const auto found = std::ranges::find(partials, node, &Partial::node);
    return found == partials.end() ? nullptr : &*found;
  }
};

/// Some slices of a section, which one thread runs in order. Or some of its tasks, which it runs in one call.
struct Share {
  size_t section = 0;
  int64_t first_slice = 0;
  int64_t end_slice = 0;
};

/// Independent sections, and who runs which of their slices.
struct KernelSchedule {
  std::vector<SectionSchedule> sections;
  /// A part is one thread's work.
  std::vector<std::vector<Share>> parts;
  /// If it is more than 1, there is one part, whose convolution starts this many threads.
  int library_threads = 1;
  /// Each thread's workspace starts with the partials of all sections.
  int64_t partial_bytes = 0;
  /// For people. The runtime adds what implements each stage.
  KernelInfo info;
};

/// For each node of one kernel, the node that another has in its place.
using Renaming = std::unordered_map<ir::NodeId, ir::NodeId>;

/// A kernel that does to other nodes just what its original does, and so runs by that one's schedule.
struct Twin {
  ir::NodeId original = ir::NodeId::none;
  Renaming renaming;
};

struct ProgramSchedule {
  MemoryPlan memory;
  /// Each kernel is in one of these, by the name of its function.
  std::map<ir::NodeId, KernelSchedule> kernels;
  std::map<ir::NodeId, Twin> twins;
};

}  // namespace graft::runtime
