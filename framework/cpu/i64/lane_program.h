#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "framework/ir/code.h"

namespace graft::cpu {

/// One step of a statement, for a run of neighbouring points: its *lanes*. It defines one value, which later
/// steps name by its position. A lane holds a float or an int64_t, also for narrower integers.
struct LaneStep {
  enum class Kind : uint8_t {
    integer,
    number,
    index,  ///< `affine`, plus each argument times its scale.
    load,   ///< From the address `affine`, plus its argument if it has one.
    random,
    on_integers,
    on_floats,
    to_float,
    to_integer,
  };

  /// What an index with lookups must stay inside.
  struct Axis {
    ir::NodeId table = ir::NodeId::none;
    ir::NodeId source = ir::NodeId::none;
    int64_t extent = 0;
  };

  Kind kind = Kind::integer;
  std::vector<size_t> args;
  int64_t integer = 0;
  float number = 0;
  ir::Op op = ir::Op::constant;
  bool is_i64 = false;  ///< If not, a result on integers must fit in i32.
  ir::Index affine;
  std::vector<int64_t> scales;
  std::optional<Axis> axis;
  ir::NodeId node = ir::NodeId::none;
  ElementType type = ElementType::f32;  ///< Of the node.
};

/// One assignment as straight-line code.
struct LaneProgram {
  std::vector<LaneStep> steps;
  size_t value = 0;  ///< The step that gives the right side.
  bool is_value_integer = false;
  LaneStep target;  ///< As a load of it.
  ir::Accumulator accumulator = ir::Accumulator::set;
};

LaneProgram build_lane_program(const ir::Assignment& assignment, const ir::Nodes& nodes);

}  // namespace graft::cpu
