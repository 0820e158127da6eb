#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/tensor/graph.h"

namespace graft {

/// What a model remembers of the sequences that it reads piece by piece: keys and values, or a recurrent
/// state. Layers declare their state here and leave the code that writes it. Nothing of it is saved.
class SequenceMemory {
 public:
  /// `capacity` is the number of positions that attention layers keep of each sequence.
  SequenceMemory(const Scope& scope, int64_t capacity, int64_t sequences = 1);

  int64_t capacity() const { return capacity_; }
  int64_t sequences() const { return sequences_; }
  /// For the caller to set: where in its sequence the next piece starts. It is a symbol for one sequence, and
  /// integers [n] for several.
  const Tensor& position() const { return position_; }

  // For layers.

  /// That position, as an index.
  Index start_of(const Index& sequence) const;
  /// The position of each token of a piece [n, length].
  Tensor positions_of(const Tensor& piece) const;
  /// From [n, length, width] to [n, width], at the piece's last token before any padding.
  Tensor last_token_of(const Tensor& features);

  /// State that is zero at the start of a sequence. With several sequences, they are its first axis.
  Tensor declare(const std::string& name, const Shape& shape);
  /// The same, with the capacity in place of one axis of the shape. Such state is kept when the memory grows.
  Tensor declare_by_position(const std::string& name, const Shape& shape, int axis);
  /// Leaves assignments to that state, to be run with each piece.
  void add_write(const std::function<void()>& statements);

  // For the caller.

  /// All writes, in the order of the layers. It belongs before the model's result in a routine.
  Code writes() const { return sequence(writes_); }
  /// A symbol to set: which token of a piece is its last. It is no tensor unless the model asked for it.
  const Tensor& last_token() const { return last_token_; }

  void clear() const;
  /// What one sequence would take in a memory of that capacity.
  int64_t bytes_of_sequence(int64_t capacity) const;
  /// Makes one of its sequences a copy of the only one in another memory of the same model, which has read so
  /// many tokens. Gives false if some state depends on the capacity, but was not declared by position.
  bool copy_in(int64_t sequence, const SequenceMemory& from, int64_t tokens) const;

 private:
  struct State {
    Tensor tensor;
    /// If it was declared by position, what one position takes of it: the axes after that of the positions.
    std::optional<int64_t> position_bytes;
  };

  Scope scope_;
  int64_t capacity_;
  int64_t sequences_;
  Tensor position_;
  Tensor last_token_;
  std::vector<State> state_;
  std::vector<Code> writes_;
};

}  // namespace graft
