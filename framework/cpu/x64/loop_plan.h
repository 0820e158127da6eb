#pragma once

#include "framework/cpu/x64/micro_ops.h"

namespace graft::cpu::x64 {

/// Where each micro-op runs in a nest of loops, and where its value lives.
struct LoopPlan {
  struct Home {
    enum class Kind : uint8_t { none, vector_register, stack, constant };
    Kind kind = Kind::none;
    int number = 0;
  };

  /// `registers` are those that values may use, numbered from 0.
  LoopPlan(const TileProgram& program, std::vector<MicroOp> micro_ops, int64_t first_extent, int lanes,
           int registers);

  /// Whether the store keeps a running value over the loops inside its level, and writes it after them.
  bool reduces(size_t op) const { return ops[op].code == MicroOp::Code::store && levels[op] < loops.size(); }

  std::vector<MicroOp> ops;
  ir::Extents space;
  std::vector<size_t> loops;   ///< Iterators, the outermost first. The columns are always among them.
  std::vector<size_t> levels;  ///< For each op, how many loops are around it.
  std::vector<Home> homes;     ///< For each op. A reducing store's is its running value's.
  int stack_vectors = 0;
  int64_t longest_sum = 0;  ///< The most terms that one lane of a running value takes.

 private:
  void order_loops(const TileProgram& program, int lanes);
  void find_levels(const TileProgram& program, int lanes);
  void assign_homes(int registers);
};

}  // namespace graft::cpu::x64
