#include "framework/ir/hazards.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::ir {

std::vector<size_t> Hazards::before(const Assignment& assignment) const {
  std::vector<size_t> found;
  const auto follow = [&](const Numbers& numbers, NodeId node) {
    const auto entry = numbers.find(node);
    if (entry != numbers.end()) found.insert(found.end(), entry->second.begin(), entry->second.end());
  };
  for_each_read(assignment, [&](const Access& read) { follow(last_writers_, read.node); });
  follow(last_writers_, assignment.target.node);
  follow(readers_since_, assignment.target.node);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

void Hazards::add(const Assignment& assignment, size_t number) {
  last_writers_[assignment.target.node].clear();
  add_beside(assignment, number);
}

void Hazards::add_beside(const Assignment& assignment, size_t number) {
  for_each_read(assignment, [&](const Access& read) { readers_since_[read.node].push_back(number); });
  readers_since_.erase(assignment.target.node);
  last_writers_[assignment.target.node].push_back(number);
}

}  // namespace graft::ir
