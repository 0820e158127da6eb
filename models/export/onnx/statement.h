#pragma once

#include <set>

#include "framework/tensor/detail/state.h"

// An assignment as the IR has it, but with sizes that are still symbols.

namespace graft::to_onnx {

using detail::TensorId;
using Iterators = std::vector<size_t>;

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

/// Iterators that together count through `length` neighbouring positions, the slowest first.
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
  bool on_integers = false;        ///< Its target and its value are integers, and it does not divide.

  Sizes extents_of(const Iterators& iterators) const;
  /// Whether it can be shown, for any sizes that the operator accepts.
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

bool has(const Iterators& iterators, size_t iterator);
/// The first, and then those of the second that are new. No iterator comes twice.
Iterators joined(const Iterators& first, const Iterators& second);
/// Those of the first that are also in the second, and those that are not.
Iterators shared(Iterators first, const Iterators& second);
Iterators without(Iterators first, const Iterators& second);
bool are_distinct(const Iterators& iterators);

}  // namespace graft::to_onnx
