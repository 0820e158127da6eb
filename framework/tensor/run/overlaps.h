#pragma once

#include <span>
#include <vector>

#include "framework/tensor/gather/gather.h"

namespace graft::detail {

/// Keeps the memory that a run reads apart from the memory that it writes.
class Overlaps {
 public:
  /// Allocates the stored tensors that the code uses, if need be.
  Overlaps(GraphState& state, const Gathered& gathered);

  /// The same bindings, with a copy in place of each input that lies among the results, in an output or in a
  /// stored tensor of the routine. Valid until the next call. Throws if an output lies in any of these.
  Bindings resolve(Bindings bindings, const runtime::Buffer& results);

 private:
  using Bytes = std::span<const std::byte>;

  void find_stored();
  bool is_written(const Binding& binding, const runtime::Buffer& results) const;

  GraphState& state_;
  const Gathered& gathered_;
  int64_t weight_changes_ = 0;  ///< The graph's, when `stored_` was found.
  std::vector<Bytes> stored_;   ///< In order of address.
  std::vector<const Binding*> outputs_;
  std::vector<Binding> resolved_;
  /// An input can be read back from the routine and bound again, so new copies go beside the last run's.
  std::vector<std::byte> copies_;
  std::vector<std::byte> spare_;
};

}  // namespace graft::detail
