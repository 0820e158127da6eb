#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "framework/runtime/buffer.h"

namespace graft::detail {

class ArenaShare;

struct Arena {
  /// No mutex, as the thread that holds it may ask again: a communicator can run a routine inside a run.
  std::atomic<bool> is_in_use = false;
  runtime::Buffer buffer;
  /// Whose plan it was last made for.
  const ArenaShare* made_for = nullptr;
};

/// A routine's hold on the memory for its temporaries. These die with each run, so all the routines of a
/// graph take turns in one arena, which is as large as their largest plan needs.
class ArenaShare {
 public:
  struct EndTurn {
    void operator()(Arena* arena) const { arena->is_in_use = false; }
  };
  using Turn = std::unique_ptr<Arena, EndTurn>;

  ArenaShare(std::shared_ptr<Arena> arena) : arena_(std::move(arena)) {}
  ArenaShare(const ArenaShare&) = delete;
  ArenaShare& operator=(const ArenaShare&) = delete;
  /// Frees the arena if it was made for this routine. The others then make one of the size that they need.
  ~ArenaShare();

  /// Has the arena for as long as the turn lives. If another routine is running in it, this one
  /// gets one of its own for good.
  Turn take_turn();

  // During a turn.

  const runtime::Buffer& buffer() const { return arena_->buffer; }
  bool holds(int64_t bytes) const { return buffer().data() != nullptr && buffer().size() >= bytes; }
  /// What it held is lost.
  void resize(int64_t bytes);

 private:
  /// Null if the arena is in use.
  Turn try_turn();

  std::shared_ptr<Arena> arena_;
};

}  // namespace graft::detail
