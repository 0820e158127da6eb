#include "framework/cpu/x64/loop_plan.h"

#include <algorithm>
#include <numeric>

#include "framework/base/rounding.h"

namespace graft::cpu::x64 {

using Code = MicroOp::Code;

LoopPlan::LoopPlan(const TileProgram& program, std::vector<MicroOp> micro_ops, int64_t first_extent,
                   int lanes, int registers)
    : ops(std::move(micro_ops)), space(program.space), levels(ops.size()), homes(ops.size()) {
  space[0] = first_extent;
  order_loops(program, lanes);
  find_levels(program, lanes);
  assign_homes(registers);
}

// The columns are the innermost loop, unless rows are reduced and it does the cache no harm to walk them
// first: a few columns, or the small window of a pooling.
void LoopPlan::order_loops(const TileProgram& program, int lanes) {
  const size_t columns = program.column_iterator;
  std::vector<bool> is_reduced(space.size());
  bool reduces_columns = false;
  for (const MicroOp& op : ops) {
    if (op.code != Code::store || op.accumulator == ir::Accumulator::set) continue;
    const std::vector<int64_t>& strides = program.streams[op.stream].strides;
    reduces_columns |= strides[columns] == 0;
    for (size_t i = 0; i < space.size(); ++i) is_reduced[i] = is_reduced[i] || strides[i] == 0;
  }
  std::vector<size_t> inside;
  int64_t window = 1;
  for (size_t i = 0; i < space.size(); ++i) {
    if (i == columns || space[i] == 1) continue;
    (is_reduced[i] && !reduces_columns ? inside : loops).push_back(i);
    window *= is_reduced[i] ? space[i] : 1;
  }
  if (window > 16 && space[columns] > 4 * lanes) {
    loops.insert(loops.end(), inside.begin(), inside.end());
    std::ranges::sort(loops);
    inside.clear();
  }
  loops.push_back(columns);
  loops.insert(loops.end(), inside.begin(), inside.end());
}

void LoopPlan::find_levels(const TileProgram& program, int lanes) {
  for (size_t i = 0; i < ops.size(); ++i) {
    const MicroOp& op = ops[i];
    const bool is_store = op.code == Code::store;
    for (const size_t arg : op.args) levels[i] = is_store ? 0 : std::max(levels[i], levels[arg]);
    if (!is_store && op.code != Code::load && op.code != Code::position) continue;
    for (size_t depth = 0; depth < loops.size(); ++depth) {
      const bool sets = is_store && op.accumulator == ir::Accumulator::set;
      if (sets || program.streams[op.stream].strides[loops[depth]] != 0) levels[i] = depth + 1;
    }
    if (op.accumulator != ir::Accumulator::add) continue;
    int64_t terms = 1;
    for (size_t depth = levels[i]; depth < loops.size(); ++depth) {
      terms *= loops[depth] == program.column_iterator ? divide_up(space[loops[depth]], lanes)
                                                       : space[loops[depth]];
    }
    longest_sum = std::max(longest_sum, terms);
  }
}

// Running values get registers first, then the innermost loop's values, then what that loop reads most often.
void LoopPlan::assign_homes(int registers) {
  const auto is_inner = [&](size_t op) { return levels[op] == loops.size() || ops[op].code == Code::store; };
  std::vector<size_t> last_use(ops.size());
  std::vector<int> inner_uses(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    for (const size_t arg : ops[i].args) {
      last_use[arg] = i;
      inner_uses[arg] += is_inner(i) ? 1 : 0;
    }
  }
  int taken = 0;
  const auto fresh = [&] {
    return taken < registers ? Home{Home::Kind::vector_register, taken++}
                             : Home{Home::Kind::stack, stack_vectors++};
  };
  for (size_t i = 0; i < ops.size(); ++i) {
    if (reduces(i)) homes[i] = fresh();
  }

  std::vector<Home> free;
  for (size_t i = 0; i < ops.size(); ++i) {
    if (!is_inner(i)) continue;
    for (const size_t arg : std::set(ops[i].args.begin(), ops[i].args.end())) {
      if (is_inner(arg) && last_use[arg] == i)
        free.insert(homes[arg].kind == Home::Kind::stack ? free.begin() : free.end(), homes[arg]);
    }
    if (ops[i].code == Code::store) continue;
    homes[i] = free.empty() ? fresh() : free.back();
    if (!free.empty()) free.pop_back();
  }

  std::vector<size_t> by_use(ops.size());
  std::iota(by_use.begin(), by_use.end(), 0);
  std::ranges::stable_sort(by_use, std::greater{}, [&](size_t op) { return inner_uses[op]; });
  for (const size_t i : by_use) {
    if (is_inner(i)) continue;
    const bool stays_in_pool = ops[i].code == Code::constant && (taken == registers || inner_uses[i] == 0);
    homes[i] = stays_in_pool ? Home{Home::Kind::constant} : fresh();
  }
}

}  // namespace graft::cpu::x64
