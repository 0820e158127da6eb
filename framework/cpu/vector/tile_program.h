#pragma once

#include <array>
#include <set>
#include <vector>

#include "framework/runtime/stage.h"

namespace graft::cpu {

/// A load, a store, or an index whose value is wanted.
struct Stream {
  ir::Access access;
  std::vector<ir::Index> indices;  ///< Of a position or a random number.
  ElementType type = ElementType::f32;
  int64_t offset = 0;
  std::vector<int64_t> strides;  ///< For each iterator, lookups aside.
  bool has_lookups = false;      ///< A run must evaluate indices that the strides do not cover.
  bool gathers_rows = false;     ///< A lookup changes from one row of a tile to the next.
  bool gathers_columns = false;
  bool picks = false;                 ///< It gathers columns by one plain lookup, in its last subscript.
  bool gathers_along_first = false;   ///< A lookup changes with the first iterator,
  bool gathers_along_others = false;  ///< or with any other.

  /// A position has one index, and a random number a key before it.
  bool is_random() const { return indices.size() > 1; }
};

/// A subscript that machine code has taken out of a stream's access, to look it up itself.
struct FollowedLookup {
  size_t table = 0;  ///< That stream.
  size_t ids = 0;    ///< The stream that gives the index.
  int64_t extent = 0;
  int64_t stride = 0;
};

/// Each but a store defines one value, which later instructions name by its position in the program.
/// A value is 32 bits, of a float or of an integer. Loads, sets and selections move either as it is,
/// except that loads widen narrow elements and sets narrow them. Nothing accumulates into those.
struct Instruction {
  enum class Kind : uint8_t { constant, load, position, random, compute, to_float, to_integer, store };
  using Arguments = std::array<size_t, ir::max_arity>;
  static constexpr size_t none = -1;

  Kind kind = Kind::compute;
  ir::Op op = ir::Op::constant;
  ir::Accumulator accumulator = ir::Accumulator::set;
  Arguments args{none, none, none};
  float number = 0;
  size_t stream = none;
  /// A position gives, a computation works on, or a store accumulates integers. Their arithmetic wraps
  /// around.
  bool on_integers = false;
  ir::NodeId target = ir::NodeId::none;  ///< Of the first assignment that needs it, for errors.

  bool varies = false;  ///< If not, it is computed once for all tiles.
  bool varies_by_row = false;
  bool varies_by_column = false;
  /// A load may be used where it lies. A result may be computed where the next instruction stores it.
  bool may_alias = false;
  size_t last_use = 0;
};

/// Integer arithmetic that might overflow is done again on floats. For each assignment that has some, the
/// program keeps the largest gap between the two results.
struct OverflowChecks {
  ir::NodeId gaps = ir::NodeId::none;  ///< The node that holds them. It comes after the stage's own.
  std::vector<ir::NodeId> targets;     ///< Of those assignments.
};

/// Assignments over one iteration space, as straight-line code over tiles of two of its iterators.
/// A value that one assignment makes and another reads stays in a register.
struct TileProgram {
  ir::Extents space;  ///< It has at least two iterators.
  size_t row_iterator = 0;
  size_t column_iterator = 0;
  /// Iterations outside these are skipped. None involves both tile iterators.
  std::vector<ir::Subscript> padding;
  std::vector<Stream> streams;
  std::vector<FollowedLookup> followed;
  std::vector<Instruction> instructions;
  OverflowChecks overflow_checks;
};

/// The assignments share a space, and wherever two touch one node and one writes it, both access it alike and
/// injectively. Resets are left to the caller. Nodes in `unstored` are never written to memory.
TileProgram build_tile_program(const std::vector<ir::Assignment>& assignments, const ir::Nodes& nodes,
                               const std::set<ir::NodeId>& unstored);

}  // namespace graft::cpu
