#include "framework/ir/hazards.h"

#include <algorithm>

#include "framework/ir/assignment.h"

namespace graft::ir {

std::vector<size_t> Hazards::before(const Assignment& assignment) const {
  constexpr size_t usual_most = 8;
  std::vector<size_t> found;
  found.reserve(usual_most);
  const auto follow = [&](const std::vector<size_t>& numbers) {
    found.insert(found.end(), numbers.begin(), numbers.end());
  };
  for_each_read(assignment, [&](const Access& read) {
    if (const auto entry = users_.find(read.node); entry != users_.end()) follow(entry->second.last_writers);
  });
  if (const auto entry = users_.find(assignment.target.node); entry != users_.end()) {
    follow(entry->second.last_writers);
    follow(entry->second.readers_since);
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

void Hazards::add(const Assignment& assignment, size_t number) {
  users_[assignment.target.node].last_writers.clear();
  add_beside(assignment, number);
}

void Hazards::add_beside(const Assignment& assignment, size_t number) {
  for_each_read(assignment, [&](const Access& read) { users_[read.node].readers_since.push_back(number); });
  Users& users = users_[assignment.target.node];
  users.readers_since.clear();
  users.last_writers.push_back(number);
}

}  // namespace graft::ir
