#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "framework/runtime/buffer.h"

namespace graft::detail {

class ArenaShare;

struct Arena {
  std::mutex in_use;
  runtime::Buffer buffer;
  /// Whose plan it was last made for.
  const ArenaShare* made_for = nullptr;
};

/// A routine's hold on the memory for its temporaries. These die with each run, so all the routines of a
/// graph take turns in one arena, which is as large as their largest plan needs.
class ArenaShare {
 public:
  ArenaShare(std::shared_ptr<Arena> arena) : arena_(std::move(arena)) {}
  ArenaShare(const ArenaShare&) = delete;
  ArenaShare& operator=(const ArenaShare&) = delete;
  /// Frees the arena if it was made for this routine. The others then make one of the size that they need.
  ~ArenaShare();

  /// Has the arena for as long as the lock lives. If another thread is running a routine in it, this routine
  /// gets one of its own for good.
  std::unique_lock<std::mutex> take_turn();

  // During a turn.

  const runtime::Buffer& buffer() const { return arena_->buffer; }
  bool holds(int64_t bytes) const { return buffer().data() != nullptr && buffer().size() >= bytes; }
  /// What it held is lost.
  void resize(int64_t bytes);

 private:
  std::shared_ptr<Arena> arena_;
};

}  // namespace graft::detail
