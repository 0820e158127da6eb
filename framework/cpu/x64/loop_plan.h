#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "framework/cpu/x64/micro_ops.h"

namespace graft::cpu::x64 {

/// Where each micro-op runs in a nest of loops, and where its value lives. An op runs in the outermost loop
/// that it can. For `y[i] += x[i, j] * w[i]`:
///
///     for i:                       level 1
///       load w[i];  total = 0
///       for j, a vector at a time: level 2
///         total += x[i, j] * w[i]
///       y[i] += the lanes of total
///
/// Here the store "reduces", and `total` is its running value.
struct LoopPlan {
  struct Home {
    enum class Kind : uint8_t { none, vector_register, stack, constant };
    Kind kind = Kind::none;
    int number = 0;
  };

  struct Vectors {
    int lanes = 0;
    int registers = 0;  ///< That values may use, numbered from 0.
  };

  /// Padding: all of a level is skipped unless the stream's position is from 0 up to the extent.
  struct Guard {
    size_t stream = 0;
    int64_t extent = 0;
    size_t level = 0;
  };

  /// A followed lookup that has one id for a whole row. It moves its table's cursor for all of a level.
  struct Detour {
    size_t lookup = 0;
    size_t level = 0;
  };

  /// The program's last streams are the positions of its padded subscripts. For slices in which the first
  /// iterator takes `first_extent` values.
  LoopPlan(const TileProgram& program, std::vector<MicroOp> micro_ops, int64_t first_extent, Vectors vectors);

  bool is_store(size_t op) const { return ops[op].code == MicroOp::Code::store; }
  /// Whether the store keeps a running value over the loops inside its level, and writes it after them.
  bool reduces(size_t op) const { return is_store(op) && levels[op] < loops.size(); }

  /// Whether the loops go through the stream's memory in order, for longer than the L1 cache would hold.
  bool is_long_run(size_t number, const TileProgram& program) const;
  /// Where the op's value lives for the first, second, ... of the vectors that are computed abreast.
  Home home_of(size_t op, int vector) const;

  std::vector<MicroOp> ops;
  ir::Extents space;
  std::vector<size_t> loops;   ///< Iterators, the outermost first. The columns are always among them.
  std::vector<size_t> levels;  ///< For each op, how many loops are around it.
  std::vector<Home> homes;     ///< For each op. A reducing store's is its running value's.
  std::vector<Guard> guards;
  std::vector<Detour> detours;
  int stack_vectors = 0;
  /// How many vectors of a row the innermost loop computes at once, op by op. One long formula is a chain of
  /// instructions that wait for each other, and would leave the processor idle.
  int abreast = 1;
  int inner_registers = 0;  ///< That the innermost loop's values take, for each of those vectors.
  int64_t longest_sum = 0;  ///< The most terms that one lane of a running value takes.

 private:
  void order_loops(const TileProgram& program, int lanes);
  bool gains_from_vectors_abreast(const TileProgram& program, int lanes) const;
  size_t level_of(size_t op, const TileProgram& program) const;
  size_t level_of_stream(size_t stream, const TileProgram& program) const;
  int64_t terms_in_a_lane(size_t op, const TileProgram& program, int lanes) const;
};

}  // namespace graft::cpu::x64
