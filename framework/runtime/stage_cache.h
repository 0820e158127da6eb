#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "framework/ir/structure.h"
#include "framework/runtime/backend.h"

namespace graft::runtime {

/// Lifts each nest into a closed function, and compiles functions of equal structure once, however many
/// layers, steps or calls use them.
class StageCache {
 public:
  struct Entry {
    Stage* stage;
    /// What the stage's nodes 0, 1, 2, ... stand for here.
    std::vector<ir::NodeId> operands;
  };

  explicit StageCache(const Backend& backend) : backend_(backend) {}

  /// Nodes in `unstored` stay in registers.
  Entry get(Nest nest, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored, const Slicing& slicing);

  size_t size() const { return stages_.size(); }

 private:
  /// All that the back end is told.
  struct Request {
    ir::ClosedFunction function;
    Slicing slicing;

    bool operator==(const Request&) const = default;
  };
  struct HashOfFunction {
    size_t operator()(const Request& request) const { return ir::structural_hash(request.function); }
  };

  const Backend& backend_;
  std::unordered_map<Request, std::unique_ptr<Stage>, HashOfFunction> stages_;
};

}  // namespace graft::runtime
