#pragma once

#include <set>
#include <unordered_map>

#include "framework/runtime/backend.h"
#include "framework/runtime/nests.h"

namespace graft::runtime {

/// Compiles nests of equal structure once, however many layers, steps or calls use them.
class StageCache {
 public:
  struct Entry {
    Stage* stage;
    std::vector<ir::NodeId> operands;  ///< What the stage's nodes 0, 1, 2, ... stand for here.
  };

  explicit StageCache(const Backend& backend) : backend_(backend) {}

  /// Nodes in `unstored` stay in registers.
  Entry get(Nest nest, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored, const Slicing& slicing);

  size_t size() const { return stages_.size(); }

 private:
  const Backend& backend_;
  std::unordered_map<std::string, std::unique_ptr<Stage>> stages_;
};

}  // namespace graft::runtime
