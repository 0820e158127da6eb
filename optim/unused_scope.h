#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// The first of `name`, `name2`, `name3`, ... that has no tensor called `member` yet. It lets a graph have
/// several optimizers or averages, under names that are the same whenever a program makes them in the same
/// order.
inline Scope unused_scope(const Graph& graph, const std::string& name, const std::string& member) {
  Scope scope = graph.scope() / name;
  for (int count = 2; graph.find(scope.name(member)); ++count) scope = graph.scope() / text(name, count);
  return scope;
}

}  // namespace graft
