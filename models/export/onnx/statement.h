#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "framework/tensor/detail/state.h"
#include "models/export/onnx/iterators.h"

// An assignment as the IR has it, but with sizes that are still symbols, so that the file leaves them free.

namespace graft::to_onnx {

using detail::TensorId;

struct Lookup;

/// offset + the sum of multiples of iterators and of integers that are read.
struct Position {
  Size offset;
  std::map<size_t, Size> scales;  ///< By iterator. None is 0.
  std::vector<Lookup> lookups;

  /// The iterator, if the position is one and nothing more.
  std::optional<size_t> plain() const;
};

struct Subscript {
  Position position;
  Size extent;
};

struct Access {
  TensorId tensor = 0;
  std::vector<Subscript> subscripts;

  /// The sizes that the tensor is seen with.
  Sizes view() const;
  /// From the first subscript on, with repeats.
  Iterators iterators() const;
};

struct Lookup {
  Size scale;
  Access source;
};

/// Parts without tensors, positions and symbols are folded into constants.
struct Formula {
  ir::Op op = ir::Op::constant;
  std::vector<Formula> args;
  double number = 0;         ///< A constant, or what tells one random leaf's numbers from another's.
  std::optional<Size> size;  ///< A constant that depends on symbols.
  Access access;             ///< What a load reads, or whose elements a random leaf numbers.
  Position position;
  bool on_integers = false;  ///< As in ir::Expr.

  bool is_number() const { return op == ir::Op::constant && !size; }
};

/// Iterators that together count through `length` neighbouring positions, the slowest first. With i < 3 and j
/// < 4, `4 * i + j` is a run of 12.
struct Run {
  Iterators iterators;
  Size length = 1;
};

struct Statement {
  Sizes extents;  ///< Of each iterator.
  Access target;
  ir::Accumulator accumulator = ir::Accumulator::set;
  Formula value;
  std::vector<Requirement> facts;  ///< What its operator requires of the sizes.
  bool on_integers = false;        ///< See ir::accumulates_on_integers.

  Sizes extents_of(const Iterators& iterators) const;
  /// Whether a <= b can be shown, for any sizes that the operator accepts.
  bool is_at_most(const Size& a, const Size& b) const;
  /// Whether the subscript may leave its axis, which skips the iteration.
  bool is_padded(const Subscript& subscript) const;
  /// If the subscript is an offset plus a run, and stays on its axis.
  std::optional<Run> run_of(const Subscript& subscript) const;
};

/// Axes that a loop steps through, of which only the current position exists in its body.
using Collapsed = std::set<std::pair<TensorId, size_t>>;

/// An iterator of extent 1 is always 0. Left out of the positions, it complicates no pattern.
enum class UnitIterators : uint8_t { keep, drop };

Statement statement_of(const detail::GraphState& state, const detail::Assign& assign,
                       const Collapsed& collapsed, UnitIterators units);

}  // namespace graft::to_onnx
