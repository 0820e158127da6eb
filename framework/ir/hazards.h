#pragma once

#include <unordered_map>
#include <vector>

#include "framework/ir/code.h"

namespace graft::ir {

/// Which earlier assignments of a straight run a new one must follow, if the run is to be reordered. The
/// caller numbers the assignments, and adds them in order.
///
///     0: a = x      1: b = a      2: a = y      `a = y` follows 0, which wrote a, and 1, which read it.
class Hazards {
 public:
  /// Those that wrote what it reads, and those that read or wrote what it writes. Sorted, without repeats.
  std::vector<size_t> before(const Assignment& assignment) const;

  /// Adds one that will run after all of `before(assignment)`.
  void add(const Assignment& assignment, size_t number);
  /// Adds one that may run beside the last writers of its target, so later code must still follow those too.
  void add_beside(const Assignment& assignment, size_t number);

 private:
  struct Users {
    std::vector<size_t> last_writers;
    std::vector<size_t> readers_since;
  };

  std::unordered_map<NodeId, Users> users_;
};

}  // namespace graft::ir
