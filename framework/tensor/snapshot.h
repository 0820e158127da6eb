#pragma once

#include <map>

#include "framework/tensor/graph.h"

namespace graft {

/// A deep copy of the model in a scope: its parameters, and state such as running statistics, but not an
/// optimizer's. It does not depend on the graph, so it can be handed to another thread.
class Snapshot {
 public:
  /// Fixes the tensors' shapes. Throws if the scope has none.
  explicit Snapshot(const Scope& scope);

  /// Writes the values into a scope of any graph, whose routines see them from their next run on. Throws,
  /// and changes nothing, unless its tensors have the same types, sizes and names within the scope.
  void restore(const Scope& scope) const;

 private:
  struct Copy {
    ElementType type;
    std::vector<int64_t> dims;
    ElementType stored_type;  ///< Of the bytes.
    std::vector<std::byte> bytes;
  };
  std::map<std::string, Copy> copies_;
};

/// For a target network: `copy_weights(g.scope() / "online", g.scope() / "target")`.
inline void copy_weights(const Scope& from, const Scope& to) { Snapshot(from).restore(to); }

}  // namespace graft
