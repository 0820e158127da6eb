#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "framework/runtime/program_schedule.h"

namespace graft::scheduler {

/// Finds the kernels that do to other nodes just what an earlier one does, as those of equal layers do.
class TwinFinder {
 public:
  explicit TwinFinder(const ir::Nodes& nodes) : nodes_(nodes) {}

  /// Nothing for the first kernel of its kind, which is remembered.
  std::optional<runtime::Twin> find(const ir::Function& kernel);

 private:
  struct Original {
    ir::NodeId name = ir::NodeId::none;
    std::vector<ir::NodeId> nodes;
  };

  const ir::Nodes& nodes_;
  std::map<std::vector<uint64_t>, Original> by_structure_;
};

}  // namespace graft::scheduler
