#pragma once

#include <cstdint>

#include "framework/ir/access.h"

namespace graft::scheduler {

/// Tells whether accesses to one node are each the same or else wholly apart, as the four gates of an LSTM
/// are, or `history[t]` and `history[t + 1]`. Such parts can share a loop as if they were nodes of their own.
class Shifts {
 public:
  /// Adds an access to those so far, of which `first` is the first and must be injective. False if it is no
  /// shifted copy of that, or if two of them may overlap in part.
  bool add(const ir::Access& access, const ir::Access& first, const ir::Extents& space);

 private:
  /// In elements, from the first access. All shifts are multiples of `step_`.
  int64_t lowest_ = 0;
  int64_t highest_ = 0;
  int64_t step_ = 0;
};

}  // namespace graft::scheduler
