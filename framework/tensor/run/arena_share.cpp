#include "framework/tensor/run/arena_share.h"

namespace graft::detail {

ArenaShare::~ArenaShare() {
  const std::unique_lock turn(arena_->in_use, std::try_to_lock);
  if (turn && arena_->made_for == this) arena_->buffer = {};
}

std::unique_lock<std::mutex> ArenaShare::take_turn() {
  if (std::unique_lock turn(arena_->in_use, std::try_to_lock); turn) return turn;
  arena_ = std::make_shared<Arena>();
  return std::unique_lock(arena_->in_use);
}

void ArenaShare::resize(int64_t bytes) {
  arena_->buffer = {};  // First, so that the two are never held at once.
  arena_->buffer = runtime::Buffer(bytes, "a routine's arena");
  arena_->made_for = this;
}

}  // namespace graft::detail
