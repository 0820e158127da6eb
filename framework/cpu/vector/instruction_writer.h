#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "framework/cpu/vector/tile_program.h"

namespace graft::cpu {

/// Appends instructions and streams to a tile program whose iterators are chosen. A value that is asked for
/// twice is computed once. It also works out what each value varies by, and where it is last used.
class InstructionWriter {
 public:
  /// An instruction's position in the program.
  using Value = size_t;
  using Values = std::vector<Value>;

  InstructionWriter(TileProgram& program, const ir::Nodes& nodes) : program_(program), nodes_(nodes) {}

  /// Errors in the instructions that follow name this node.
  void start_assignment_to(ir::NodeId target) { target_ = target; }

  Value number(float value);
  Value integer(int32_t value);
  Value load(const ir::Access& access);
  Value position_as_float(const ir::Expr& position);
  Value position_as_integer(const ir::Expr& position);
  Value random(const ir::Expr& random);

  Value on_floats(ir::Op op, const Values& args);
  Value on_integers(ir::Op op, const Values& args);
  Value to_float(Value integer);
  Value to_integer(Value number);

  /// A float, or for a set the bits of either type.
  void store(const ir::Access& target, ir::Accumulator accumulator, Value value);
  void accumulate_integer(const ir::Access& target, ir::Accumulator accumulator, Value value);

 private:
  using Kind = Instruction::Kind;
  using Key = std::tuple<Kind, ir::Op, Instruction::Arguments, uint32_t, size_t, bool>;

  size_t stream_of(const ir::Access& access, const std::vector<ir::Index>& indices);
  Stream describe(const ir::Access& access, const std::vector<ir::Index>& indices) const;
  Value leaf(Instruction instruction);
  Value from_arguments(Instruction instruction, const Values& args);
  Value once(const Instruction& instruction);
  void append(Instruction instruction);

  TileProgram& program_;
  const ir::Nodes& nodes_;
  ir::NodeId target_ = ir::NodeId::none;
  std::map<ir::NodeId, std::vector<size_t>> streams_by_node_;
  std::map<Key, Value> known_;
};

}  // namespace graft::cpu
