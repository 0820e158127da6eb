// The loops that join a lane program's right side into its target. Several lanes may meet in one element.
#include <algorithm>
#include <array>
#include <limits>
#include <type_traits>

#include "framework/base/elements.h"
#include "framework/cpu/i64/lanes.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/ir/i64_ops.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu {
namespace {

// The common accumulators get loops of their own.
template <class Stored, ir::Op op>
void join_lanes_by(const LaneProgram& program, const LaneRun& lanes) {
  constexpr bool is_i64 = std::is_same_v<Stored, int64_t>;
  const int64_t* const values = lanes.of<int64_t>(program.value);
  lanes.for_each_element<Stored>(program.target, [&](int64_t lane, Stored& held) {
    const ir::i64::Result result = ir::i64::accumulate(op, held, values[lane]);
    if (!result.fits(is_i64)) [[unlikely]]
      throw runtime::fault_of(program.target.node, op, values[lane], is_i64);
    held = static_cast<Stored>(result.value);
  });
}

template <class Stored>
void store_integer_lanes(const LaneProgram& program, const LaneRun& lanes) {
  const LaneStep& target = program.target;
  if constexpr (sizeof(Stored) >= sizeof(int32_t)) {
    if (program.accumulator == ir::Accumulator::set)
      return join_lanes_by<Stored, ir::Op::second>(program, lanes);
    if (program.accumulator == ir::Accumulator::add)
      return join_lanes_by<Stored, ir::Op::add>(program, lanes);
    if (program.accumulator == ir::Accumulator::max)
      return join_lanes_by<Stored, ir::Op::max>(program, lanes);
    if (program.accumulator == ir::Accumulator::min)
      return join_lanes_by<Stored, ir::Op::min>(program, lanes);
  }
  const int64_t* const values = lanes.of<int64_t>(program.value);
  lanes.for_each_element<Stored>(target, [&](int64_t lane, Stored& held) {
    // Nothing accumulates into narrow integers.
    if constexpr (sizeof(Stored) < sizeof(int32_t)) {
      using Limits = std::numeric_limits<Stored>;
      held = static_cast<Stored>(std::clamp<int64_t>(values[lane], Limits::min(), Limits::max()));
    } else {
      held = static_cast<Stored>(
          runtime::accumulate_exactly(target.node, target.type, program.accumulator, held, values[lane]));
    }
  });
}

template <class Stored>
void store_float_lanes(const LaneProgram& program, const LaneRun& lanes) {
  const LaneStep& target = program.target;
  const float* const values = lanes.of<float>(program.value);
  const auto update = [&](const auto& joined) {
    lanes.for_each_element<Stored>(target,
                                   [&](int64_t lane, Stored& held) { held = joined(held, values[lane]); });
  };
  if (program.accumulator == ir::Accumulator::set)
    return update([](const Stored& /*held*/, float value) { return to_stored<Stored>(value); });

  if constexpr (std::is_integral_v<Stored>) {
    update([&](Stored held, float value) {
      return static_cast<Stored>(runtime::accumulate_float(target.type, program.accumulator, held, value));
    });
  } else {
    const ir::OpInfo::Function join = ir::op_info(ir::accumulator_info(program.accumulator).op).apply;
    update([&](Stored held, float value) { return to_stored<Stored>(join(held, value, 0)); });
  }
}

bool tiles_can_store(const LaneProgram& program) {
  using enum ir::Accumulator;
  constexpr std::array known_to_tiles{set, add, mul, max, min};
  const bool gathers = !program.target.args.empty();
  return holds_full_floats(program.target.type) && !gathers &&
         std::ranges::count(known_to_tiles, program.accumulator) > 0;
}

void store_as_tile(const LaneProgram& program, const LaneRun& lanes) {
  const TileOps& ops = tile_ops();
  const LaneStep& target = program.target;
  const int64_t address = runtime::evaluate(target.affine, lanes.point, lanes.context);
  const Strided out{.data = lanes.context[target.node].at<float>(address),
                    .row_stride = 1,
                    .column_stride = target.affine.scale(lanes.iterator)};
  const Tile value{.data = lanes.of<float>(program.value), .step = ops.lanes};
  ops.accumulate(program.accumulator)(out, value, {.rows = 1, .columns = lanes.count});
}

}  // namespace

void store_lanes(const LaneProgram& program, const LaneRun& lanes) {
  if (tiles_can_store(program)) return store_as_tile(program, lanes);
  with_stored_type(program.target.type, [&]<class Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      if (program.is_value_integer) return store_integer_lanes<Stored>(program, lanes);
    }
    store_float_lanes<Stored>(program, lanes);
  });
}

}  // namespace graft::cpu
