#pragma once

#include <optional>
#include <utility>

#include "framework/ir/code.h"

namespace graft::compile {

/// What a node holds after it is filled with a constant, or copied whole from a view of another node: a
/// reshape, a permutation, a slice or a broadcast.
///
/// A reader may see the node in another shape than the copy did, so the two meet at the address. The copy's
/// iterators are its digits, most significant first. After `y[i, j] = x[j, i]` for i < 2, j < 3, address 5 of
/// y has the digits (1, 2), and so holds x[2, 1].
class CopyView {
 public:
  /// Nothing if the assignment is no such fill or copy.
  static std::optional<CopyView> of(const ir::Assignment& assignment, const ir::Nodes& nodes);

  /// The copy, with its iterators as digits.
  const ir::Assignment& definition() const { return definition_; }
  /// A constant or a load.
  const ir::Expr& source() const { return definition_.value; }

  /// Whether the two nodes hold the same numbers in the same order.
  bool is_alias(const ir::Nodes& nodes) const;
  /// Whether neighbours in the copy lie apart in its source.
  bool transposes() const;

  /// Makes `load`, which is a part of `reader` and reads the copy, read the source instead. It may split the
  /// reader's iterators, even where it then fails because no affine index would do.
  bool read_source(ir::Assignment& reader, ir::Expr& load) const;
  /// The statement with each access to the copy pointed at the source, its target too.
  std::optional<ir::Assignment> redirect(ir::Assignment statement) const;

 private:
  explicit CopyView(ir::Assignment definition) : definition_(std::move(definition)) {}

  ir::Assignment definition_;
};

}  // namespace graft::compile
