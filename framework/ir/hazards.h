#pragma once

#include <algorithm>
#include <unordered_map>

#include "framework/ir/assignment.h"

namespace graft::compile {

/// Which earlier assignments of a straight run a new one must follow. Callers number them.
class Hazards {
 public:
  /// Those that wrote what it reads, and those that read or wrote what it writes. Sorted, without repeats.
  std::vector<size_t> before(const ir::Assignment& assignment) const {
    std::vector<size_t> found;
    const auto add = [&](const Users& users, ir::NodeId node) {
      if (const auto entry = users.find(node); entry != users.end())
        found.insert(found.end(), entry->second.begin(), entry->second.end());
    };
    for_each_read(assignment, [&](const ir::Access& read) { add(writers_, read.node); });
    add(writers_, assignment.target.node);
    add(readers_, assignment.target.node);
    std::ranges::sort(found);
    found.erase(std::ranges::unique(found).begin(), found.end());
    return found;
  }

  /// With `commutes`, it may run beside the target's last writers, so later code must follow them too.
  void add(const ir::Assignment& assignment, size_t number, bool commutes = false) {
    for_each_read(assignment, [&](const ir::Access& read) { readers_[read.node].push_back(number); });
    readers_.erase(assignment.target.node);
    std::vector<size_t>& writers = writers_[assignment.target.node];
    if (!commutes) writers.clear();
    writers.push_back(number);
  }

 private:
  using Users = std::unordered_map<ir::NodeId, std::vector<size_t>>;
  Users writers_;
  Users readers_;
};

}  // namespace graft::compile
