// The loops that carry out a lane program's steps. Operations on floats are the tiles' own, so they have the
// same bits and speed as in any other statement.
#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "framework/base/elements.h"
#include "framework/base/random.h"
#include "framework/cpu/i64/lanes.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/ir/i64_ops.h"
#include "framework/runtime/overflow.h"

namespace graft::cpu {
namespace {

// An operation ignores the arguments that it lacks, so any will do for those.
template <class Lane>
Lane* argument_lanes(const LaneStep& step, size_t which, const LaneRun& lanes) {
  return lanes.of<Lane>(step.args[std::min(which, step.args.size() - 1)]);
}

template <ir::Op op>
void apply_to_lanes(const LaneStep& step, const LaneRun& lanes, int64_t* out, ir::NodeId target) {
  const int64_t* const a = argument_lanes<int64_t>(step, 0, lanes);
  const int64_t* const b = argument_lanes<int64_t>(step, 1, lanes);
  const int64_t* const c = argument_lanes<int64_t>(step, 2, lanes);
  const bool is_i64 = step.is_i64;
  for (int64_t lane = 0, count = lanes.count; lane < count; ++lane) {
    const ir::i64::Result result = ir::i64::apply(op, a[lane], b[lane], c[lane]);
    if (!result.fits(is_i64)) [[unlikely]]
      throw runtime::fault_of(target, op, b[lane], is_i64);
    out[lane] = result.value;
  }
}

// One loop for each operation of the table, in its order.
template <size_t... ops>
constexpr auto integer_loops(std::index_sequence<ops...> /*all*/) {
  return std::array{&apply_to_lanes<static_cast<ir::Op>(ops)>...};
}

void compute_integers(const LaneStep& step, const LaneRun& lanes, int64_t* out, ir::NodeId target) {
  static constexpr auto loops = integer_loops(std::make_index_sequence<ir::op_count>{});
  loops.at(static_cast<size_t>(step.op))(step, lanes, out, target);
}

void compute_floats(const LaneStep& step, const LaneRun& lanes, float* out) {
  const TileOps& ops = tile_ops();
  const auto argument = [&](size_t which) {
    return Tile{.data = argument_lanes<float>(step, which, lanes), .step = ops.lanes};
  };
  ops.compute(step.op)({.data = out, .step = ops.lanes}, argument(0), argument(1), argument(2),
                       {.rows = 1, .columns = lanes.count});
}

void compute_index(const LaneStep& step, const LaneRun& lanes, int64_t* out) {
  const int64_t count = lanes.count;
  const int64_t start = runtime::evaluate(step.affine, lanes.point, lanes.context);
  const int64_t stride = step.affine.scale(lanes.iterator);
  for (int64_t lane = 0; lane < count; ++lane) out[lane] = start + lane * stride;
  for (size_t i = 0; i < step.args.size(); ++i) {
    const int64_t* const term = lanes.of<int64_t>(step.args[i]);
    for (int64_t lane = 0; lane < count; ++lane)
      out[lane] = runtime::add_lookup(out[lane], step.scales[i], term[lane]);
  }
  if (!step.axis) return;
  const auto [table, source, extent] = *step.axis;
  for (int64_t lane = 0; lane < count; ++lane) {
    if (out[lane] < 0 || out[lane] >= extent)
      throw runtime::IndexFault{.table = table, .source = source, .index = out[lane], .extent = extent};
  }
}

void load_lanes(const LaneStep& step, const LaneRun& lanes, size_t position) {
  with_stored_type(step.type, [&]<class Stored>(Stored) {
    using Lane = std::conditional_t<std::is_integral_v<Stored>, int64_t, float>;
    Lane* const out = lanes.of<Lane>(position);
    lanes.for_each_element<Stored>(step, [out](int64_t lane, Stored element) { out[lane] = element; });
  });
}

// The last argument is the counter, and those before it make the key.
void draw_lanes(const LaneStep& step, const LaneRun& lanes, float* out) {
  for (int64_t lane = 0; lane < lanes.count; ++lane) {
    const auto part = [&](size_t i) { return static_cast<uint64_t>(lanes.of<int64_t>(step.args[i])[lane]); };
    uint64_t key = 0;
    for (size_t i = 0; i + 1 < step.args.size(); ++i) key = random_bits(key, part(i));
    out[lane] = random_uniform(key, part(step.args.size() - 1));
  }
}

void compute_step(const LaneProgram& program, size_t position, const LaneRun& lanes) {
  const LaneStep& step = program.steps[position];
  auto* const integers = lanes.of<int64_t>(position);
  auto* const floats = lanes.of<float>(position);
  switch (step.kind) {
    case LaneStep::Kind::integer:
      std::fill_n(integers, lanes.count, step.integer);
      break;
    case LaneStep::Kind::number:
      std::fill_n(floats, lanes.count, step.number);
      break;
    case LaneStep::Kind::index:
      return compute_index(step, lanes, integers);
    case LaneStep::Kind::load:
      return load_lanes(step, lanes, position);
    case LaneStep::Kind::random:
      return draw_lanes(step, lanes, floats);
    case LaneStep::Kind::on_integers:
      return compute_integers(step, lanes, integers, program.target.node);
    case LaneStep::Kind::on_floats:
      return compute_floats(step, lanes, floats);
    case LaneStep::Kind::to_float:
      std::copy_n(argument_lanes<int64_t>(step, 0, lanes), lanes.count, floats);
      break;
    case LaneStep::Kind::to_integer:
      const float* const from = argument_lanes<float>(step, 0, lanes);
      std::transform(from, from + lanes.count, integers, to_stored<int64_t, float>);
      break;
  }
}

}  // namespace

void compute_lanes(const LaneProgram& program, const LaneRun& lanes) {
  for (size_t position = 0; position < program.steps.size(); ++position)
    compute_step(program, position, lanes);
}

}  // namespace graft::cpu
