#include "framework/ir/versions.h"

#include <algorithm>

#include "framework/ir/uses.h"

namespace graft::ir {

Version Versions::current(NodeId node) const {
  const auto found = last_writes_.find(node);
  return {.node = node, .write = found == last_writes_.end() ? 0 : found->second};
}

std::vector<Version> Versions::current(const Assignment& assignment) const {
  std::vector<Version> versions;
  iter(assignment, [&](const NodeId& node) { versions.push_back(current(node)); });
  return versions;
}

bool Versions::are_current(const std::vector<Version>& versions) const {
  return std::ranges::all_of(versions, [&](const Version& each) { return current(each.node) == each; });
}

Version Versions::note_write(NodeId node) {
  last_writes_[node] = ++writes_;
  return {.node = node, .write = writes_};
}

void Versions::note_writes(const Statement& statement) {
  for_each_write(statement, [&](NodeId node) { note_write(node); });
}

}  // namespace graft::ir
