#pragma once

#include "framework/tensor/tensor.h"
#include "ops/mode.h"

namespace graft {

/// Takes the padding out of a batch, for the layers that treat each token alone. The tokens then follow each
/// other, running on from one row into the next:
///
///     padded [n, length]     a b c d        packed [n, room]     a b c
///                            e . . .                             d e .
///
/// A model packs its embeddings, and unpacks only around what needs whole sequences, such as attention. It
/// computes what it would on the padded batch. `packed` in models/data/packed.h lays the batches out, and
/// `Inputs::packing` gives their `Packing`.
class Packing {
 public:
  /// For a batch that is not packed. All functions then leave the layout as it is.
  Packing() = default;

  /// The operands are integers, and count through all rows of the other layout. `slots` [n, room] has where
  /// each packed token is in the padded batch, and `places` [n, length] where each padded one is in the
  /// packed batch. Both have -1 where there is no token.
  ///
  /// All samples may start with the same `shared` tokens. Only the first sample's are then packed, and the
  /// `places` of the others lead there. That is right only for a causal model without dropout.
  Packing(const Tensor& slots, const Tensor& places, const Size& shared = 0);

  explicit operator bool() const { return static_cast<bool>(slots_.rows); }
  bool shares_start() const { return shared_ != 0; }

  /// From [n, length, width] to [n, room, width], with zeros in the spare room.
  Tensor pack(const Tensor& padded, Where where = Where::current()) const;
  /// And back, with zeros for the padding.
  Tensor unpack(const Tensor& packed, Where where = Where::current()) const;

  /// Of a packed tensor. It drops the elements that `graft::dropout` would drop of the padded one.
  Tensor dropout(const Tensor& packed, double rate, Mode mode, Where where = Where::current()) const;

  /// For `pick_rows`: turns the numbers [n, count] of tokens in the padded batch into those in the packed
  /// one.
  Tensor places_of(const Tensor& slots) const;

 private:
  /// For each token of one layout, the row of the other that it is copied from.
  struct Sources {
    Tensor rows;   ///< 0 where there is none, since a lookup must stay in range.
    Tensor exist;  ///< 1 or 0.
  };

  static Sources sources_in(const Tensor& numbers);
  static void add_rows(const Place& to, const Place& from, const Sources& sources, const Size& width);

  Sources slots_;
  Sources places_;
  Sources own_places_;  ///< Without those that lead to another sample's tokens.
  Size shared_ = 0;
};

}  // namespace graft
