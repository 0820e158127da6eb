#pragma once

#include <map>
#include <span>

#include "framework/runtime/buffer.h"
#include "framework/tensor/detail/state.h"

namespace graft::detail {

/// A run's own copies of the state that it binds to numbers, so that runs on other threads can bind others.
class BoundNumbers {
 public:
  /// Gives the copy.
  void* fill(GraphState& state, TensorId id, ExactNumber number);
  /// Leaves the copies of the state that these bindings fill in the graph.
  void publish(GraphState& state, Bindings bindings) const;

 private:
  std::map<TensorId, runtime::Buffer> copies_;
};

}  // namespace graft::detail
