#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "framework/ir/code.h"

namespace graft::runtime {

/// Assignments that one stage runs together. They have one iteration space.
using Nest = std::vector<ir::Assignment>;

/// Where a node's elements are. A node that lives only for one slice has just those from `first` on.
struct Memory {
  void* data = nullptr;
  int64_t first = 0;

  template <class Element>
  Element* at(int64_t address) const {
    return static_cast<Element*>(data) + (address - first);
  }
  std::byte* bytes_at(int64_t address, int64_t element_bytes) const {
    return static_cast<std::byte*>(data) + (address - first) * element_bytes;
  }
};

/// What one thread gives a stage. A stage's code names its nodes 0, 1, 2, ..., which index `memory`.
struct StageContext {
  const Memory* memory = nullptr;
  size_t part = 0;               ///< Which thread's share this is.
  std::byte* kept = nullptr;     ///< Its own from `begin` to `end`.
  std::byte* scratch = nullptr;  ///< Its own during one call.

  const Memory& operator[](ir::NodeId node) const { return memory[static_cast<size_t>(node)]; }
};

/// A range of a stage's first iterator, or of its tasks.
struct Slice {
  int64_t begin = 0;
  int64_t count = 0;
};

/// How a stage will be called.
struct Slicing {
  /// The size of its slices, and then that of the last one if it is shorter.
  std::vector<int64_t> counts;
  /// How many threads may call it at once.
  size_t parts = 1;
  /// If it is not 0, the stage numbers its work itself, in this many tasks, and a slice is any range of
  /// those.
  int64_t tasks = 0;
  /// About how many threads share those tasks.
  int task_threads = 1;
  /// How many threads a convolution may start in one call.
  int library_threads = 1;
  /// Its target is one thread's zeroed copy, which all its slices add to.
  bool adds_to_target = false;
  /// The system lets the process run code that it writes.
  bool may_generate_code = true;

  bool operator==(const Slicing&) const = default;
};

/// Compiled assignments that run a slice at a time: a loop of vector code, a matmul or a convolution.
class Stage {
 public:
  Stage() = default;
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  virtual ~Stage() = default;

  /// Each thread calls `run` for each of its slices, between `begin` and `end` if the stage keeps memory.
  virtual void begin(const StageContext& /*context*/) {}
  virtual void run(const StageContext& context, Slice slice) = 0;
  virtual void end(const StageContext& /*context*/) {}

  /// How much of `StageContext::kept` and `scratch` it needs.
  int64_t kept_bytes = 0;
  int64_t scratch_bytes = 0;
  std::string implementation;  ///< As `StageInfo` shows it.
};

/// What a stage throws for a lookup outside its axis. The kernel knows the nodes' names.
struct IndexFault {
  ir::NodeId table;
  ir::NodeId source;
  int64_t index;
  int64_t extent;
};

/// An index's value at a point, and the part of an address that its lookups give. Both throw IndexFault.
int64_t evaluate(const ir::Index& index, const int64_t* point, const StageContext& context);
int64_t looked_up_offset(const ir::Access& access, const int64_t* point, const StageContext& context);

/// The address of an access, leaving out the subscripts that have lookups.
ir::Index affine_address(const ir::Access& access);

}  // namespace graft::runtime
