#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "framework/runtime/program_schedule.h"

namespace graft::runtime {

/// The phase after a kernel's own, which joins the threads' partials into their targets. Each of its parts
/// takes other elements, and joins their copies in the order of the threads. So the cut changes no bit.
class Joins {
 public:
  explicit Joins(const KernelSchedule& kernel);

  void rename(const Renaming& renaming);

  /// 0 if the kernel has no partials.
  size_t parts() const { return parts_.size(); }
  /// How many elements of copies the part reads.
  int64_t elements(size_t part) const;

  void run(size_t part, const Backend& backend, void* const* addresses,
           std::span<std::byte* const> workspaces) const;

 private:
  /// A partial in one thread's workspace.
  struct Copy {
    Partial partial;
    size_t thread = 0;
  };
  /// Some elements of one target.
  struct Piece {
    size_t target = 0;
    Slice elements;
  };

  void collect_copies(const KernelSchedule& kernel);
  void cut_into_parts(size_t most_parts);

  /// For each target, in the order in which they are joined.
  std::vector<std::vector<Copy>> copies_;
  std::vector<std::vector<Piece>> parts_;
};

}  // namespace graft::runtime
