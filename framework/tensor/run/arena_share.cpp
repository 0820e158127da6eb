#include "framework/tensor/run/arena_share.h"

namespace graft::detail {

ArenaShare::~ArenaShare() {
  const Turn turn = try_turn();
  if (turn && arena_->made_for == this) arena_->buffer = {};
}

ArenaShare::Turn ArenaShare::try_turn() {
  return Turn(arena_->is_in_use.exchange(true) ? nullptr : arena_.get());
}

ArenaShare::Turn ArenaShare::take_turn() {
  if (Turn turn = try_turn()) return turn;
  arena_ = std::make_shared<Arena>();
  return try_turn();
}

void ArenaShare::resize(int64_t bytes) {
  arena_->buffer = {};  // First, so that the two are never held at once.
  arena_->buffer = runtime::Buffer(bytes, "a routine's arena");
  arena_->made_for = this;
}

}  // namespace graft::detail
