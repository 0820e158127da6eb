#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "framework/cpu/vector/instruction_writer.h"

namespace graft::cpu {

/// A loop may write several parts of one node, which lie wholly apart. Each goes by where it starts.
using NodePart = std::pair<ir::NodeId, int64_t>;
NodePart part_of(const ir::Access& access);

/// Turns the right sides of a loop's assignments into instructions.
class TileExpressions {
 public:
  using Value = InstructionWriter::Value;

  TileExpressions(InstructionWriter& writer, const ir::Nodes& nodes, const ir::Extents& space)
      : writer_(writer), nodes_(nodes), space_(space) {}

  Value as_float(const ir::Expr& expr);
  /// A float is truncated and saturated.
  Value as_integer(const ir::Expr& expr);

  /// Later loads of these floats give the value, and do not touch memory.
  void forward(const ir::Access& target, Value value) { forwarded_[part_of(target)] = value; }

  /// The largest gap of the integer operations since the last call, if any might overflow. See
  /// OverflowChecks.
  std::optional<Value> take_largest_gap();

 private:
  using Values = InstructionWriter::Values;

  bool is_small(const ir::Expr& integer) const;
  Value load_as_float(const ir::Expr& load);
  std::optional<Value> as_mul_add(const ir::Expr& sum);
  Value operation_on_floats(const ir::Expr& expr);
  Value operation_on_integers(ir::Op op, const Values& args);
  Value compare_integers(const ir::Expr& comparison);
  Value checked(ir::Op op, const Values& args);

  InstructionWriter& writer_;
  const ir::Nodes& nodes_;
  const ir::Extents& space_;
  std::map<NodePart, Value> forwarded_;
  std::optional<Value> largest_gap_;
};

}  // namespace graft::cpu
