#include "models/layers/sequence_memory.h"

#include <algorithm>
#include <span>

#include "ops/detail/op_call.h"
#include "ops/slice.h"

namespace graft {
namespace {

Tensor declare_position(const Scope& scope, int64_t sequences) {
  const Shape shape = sequences == 1 ? Shape{} : Shape{.batch = {sequences}};
  return scope.state("position", shape, {.type = ElementType::i32, .saved = Saved::never});
}

}  // namespace

SequenceMemory::SequenceMemory(const Scope& scope, int64_t capacity, int64_t sequences)
    : scope_(scope),
      capacity_(capacity),
      sequences_(sequences),
      position_(declare_position(scope, sequences)) {}

Index SequenceMemory::start_of(const Index& sequence) const {
  return sequences_ == 1 ? lookup(position_) : lookup(position_.value()(sequence));
}

Tensor SequenceMemory::positions_of(const Tensor& piece) const {
  detail::OpCall call("positions", {position_}, Where::current());
  const Indices token = iterate(piece.sizes());
  const Expr start = call.offset(position_, piece.size(0), token.front());
  const auto forward = [&](const Slots& s) { s.v.at(token) = start + graft::position(token.back()); };
  return call.make({.shape = piece.shape(), .type = ElementType::i32, .forward = forward});
}

Tensor SequenceMemory::last_token_of(const Tensor& features) {
  if (!last_token_) last_token_ = scope_.graph().symbol(scope_.name("last_token"));
  return pick(slice_at(features, 1, last_token_, 1), 1, 0);
}

Tensor SequenceMemory::declare(const std::string& name, const Shape& shape) {
  state_.push_back({.tensor = scope_.state(name, shape, {.saved = Saved::never})});
  return state_.back().tensor;
}

Tensor SequenceMemory::declare_by_position(const std::string& name, const Shape& shape, int axis) {
  const Tensor tensor = declare(name, shape.replaced(axis, {capacity_}));
  const Size elements = shape.after(shape.position(axis) + 1).elements();
  state_.back().position_bytes = elements.number() * size_of(tensor.type());
  return tensor;
}

void SequenceMemory::add_write(const std::function<void()>& statements) {
  writes_.push_back(scope_.graph().code("remember", statements));
}

void SequenceMemory::clear() const {
  for (const State& each : state_) std::ranges::fill(each.tensor.bytes(), std::byte{0});
}

int64_t SequenceMemory::bytes_of_sequence(int64_t capacity) const {
  int64_t total = 0;
  for (const State& each : state_) {
    const int64_t bytes = std::ssize(each.tensor.bytes()) / sequences_;
    total += each.position_bytes ? bytes / capacity_ * capacity : bytes;
  }
  return total;
}

bool SequenceMemory::copy_in(int64_t sequence, const SequenceMemory& from, int64_t tokens) const {
  if (from.state_.size() != state_.size()) return false;
  for (size_t i = 0; i < state_.size(); ++i) {
    const std::span<const std::byte> source = from.state_[i].tensor.bytes();
    const std::span<std::byte> all = state_[i].tensor.bytes();
    const int64_t share = std::ssize(all) / sequences_;
    const std::span<std::byte> target = all.subspan(sequence * share, share);
    if (!state_[i].position_bytes) {
      if (source.size() != target.size()) return false;
      std::ranges::copy(source, target.begin());
      continue;
    }
    // Each head has a run of positions.
    const int64_t step = *state_[i].position_bytes;
    for (int64_t run = 0; run * capacity_ * step < share; ++run) {
      const auto written = source.subspan(run * from.capacity_ * step, tokens * step);
      std::ranges::copy(written, target.begin() + run * capacity_ * step);
    }
  }
  return true;
}

}  // namespace graft
