#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// What a model remembers of a sequence that it reads piece by piece: keys and values, or a recurrent state.
/// Layers declare their state here and leave the code that writes it. Nothing of it is saved.
class SequenceMemory {
 public:
  /// `capacity` is the number of positions that attention layers keep.
  SequenceMemory(const Scope& scope, int64_t capacity)
      : scope_(scope), capacity_(capacity), position_(scope.graph().symbol(scope.name("position"))) {}

  int64_t capacity() const { return capacity_; }
  /// A symbol for the caller to set: where in the sequence the next piece starts.
  const Tensor& position() const { return position_; }

  /// State that is zero at the start of a sequence.
  Tensor declare(const std::string& name, const Shape& shape) {
    return state_.emplace_back(scope_.state(name, shape, {.saved = Saved::never}));
  }
  /// Leaves assignments to that state, to be run with each piece.
  void add_write(const std::function<void()>& statements) {
    writes_.push_back(scope_.graph().code("remember", statements));
  }

  /// All writes, in the order of the layers. It belongs before the model's result in a routine.
  Code writes() const { return sequence(writes_); }

  void clear() const {
    for (const Tensor& tensor : state_) tensor.fill(0);
  }

 private:
  Scope scope_;
  int64_t capacity_;
  Tensor position_;
  std::vector<Tensor> state_;
  std::vector<Code> writes_;
};

}  // namespace graft
