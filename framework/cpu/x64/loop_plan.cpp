#include "framework/cpu/x64/loop_plan.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "framework/base/rounding.h"
#include "framework/cpu/x64/followed_lookups.h"

namespace graft::cpu::x64 {
namespace {

// Walking down rows, a vector at a time, keeps a sum over them in a register. It does the cache no harm if
// the rows are few, as in the window of a pooling, or narrow.
constexpr int64_t most_rows_walked_first = 16;
constexpr int64_t most_vectors_in_narrow_row = 4;

// For each iterator, whether some store accumulates all its values into one element.
std::vector<bool> find_reduced_iterators(const std::vector<MicroOp>& ops, const TileProgram& program) {
  std::vector<bool> is_reduced(program.space.size());
  for (const MicroOp& op : ops) {
    if (op.code != MicroOp::Code::store || op.accumulator == ir::Accumulator::set) continue;
    for (size_t i = 0; i < is_reduced.size(); ++i) {
      if (!moves_along(op.stream, i, program)) is_reduced[i] = true;
    }
  }
  return is_reduced;
}

// Running values get registers first, then the innermost loop's values, then what that loop reads most often.
class HomeAssigner {
 public:
  HomeAssigner(LoopPlan& plan, int registers)
      : plan_(plan), registers_(registers), last_use_(plan.ops.size()), inner_uses_(plan.ops.size()) {
    for (size_t op = 0; op < plan.ops.size(); ++op) {
      for (const size_t arg : plan.ops[op].args) {
        last_use_[arg] = op;
        if (is_inner(op)) ++inner_uses_[arg];
      }
    }
  }

  void assign(bool wants_vectors_abreast) {
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      if (plan_.reduces(op)) plan_.homes[op] = new_home();
    }
    const int taken_by_running_values = taken_;
    assign_inner_values();
    plan_.inner_registers = taken_ - taken_by_running_values;
    if (wants_vectors_abreast && taken_ + plan_.inner_registers <= registers_ && has_free_register()) {
      plan_.abreast = 2;
      taken_ += plan_.inner_registers;
    }
    assign_outer_values();
  }

 private:
  using Home = LoopPlan::Home;

  // A store takes in its value in the innermost loop, even if it writes further out.
  bool is_inner(size_t op) const { return plan_.levels[op] == plan_.loops.size() || plan_.is_store(op); }

  bool has_free_register() const { return taken_ < registers_; }

  Home new_home() {
    if (has_free_register()) return {.kind = Home::Kind::vector_register, .number = taken_++};
    return {.kind = Home::Kind::stack, .number = plan_.stack_vectors++};
  }

  // A dead value's home is used again. Registers lie at the back of the list, and so go first.
  void assign_inner_values() {
    std::vector<Home> vacant;
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      if (!is_inner(op)) continue;
      const std::set<size_t> args(plan_.ops[op].args.begin(), plan_.ops[op].args.end());
      for (const size_t arg : args) {
        if (!is_inner(arg) || last_use_[arg] != op) continue;
        const Home home = plan_.homes[arg];
        vacant.insert(home.kind == Home::Kind::stack ? vacant.begin() : vacant.end(), home);
      }
      if (plan_.is_store(op)) continue;
      if (vacant.empty()) vacant.push_back(new_home());
      plan_.homes[op] = vacant.back();
      vacant.pop_back();
    }
  }

  // A constant that gets no register needs no place on the stack either: it is read from where the code keeps
  // it.
  void assign_outer_values() {
    std::vector<size_t> by_use(plan_.ops.size());
    std::iota(by_use.begin(), by_use.end(), 0);
    std::ranges::stable_sort(by_use, std::greater{}, [&](size_t op) { return inner_uses_[op]; });
    for (const size_t op : by_use) {
      if (is_inner(op)) continue;
      const bool is_constant = plan_.ops[op].code == MicroOp::Code::constant;
      const bool earns_register = has_free_register() && inner_uses_[op] > 0;
      plan_.homes[op] = is_constant && !earns_register ? Home{.kind = Home::Kind::constant} : new_home();
    }
  }

  LoopPlan& plan_;
  int registers_;
  int taken_ = 0;
  std::vector<size_t> last_use_;
  std::vector<int> inner_uses_;
};

}  // namespace

LoopPlan::LoopPlan(const TileProgram& program, std::vector<MicroOp> micro_ops, int64_t first_extent,
                   Vectors vectors)
    : ops(std::move(micro_ops)), space(program.space), levels(ops.size()), homes(ops.size()) {
  space[0] = first_extent;
  order_loops(program, vectors.lanes);
  for (size_t op = 0; op < ops.size(); ++op) {
    levels[op] = level_of(op, program);
    if (is_store(op) && ops[op].accumulator == ir::Accumulator::add)
      longest_sum = std::max(longest_sum, terms_in_a_lane(op, program, vectors.lanes));
  }
  size_t stream = program.streams.size() - program.padding.size();
  for (const ir::Subscript& padded : program.padding) {
    guards.push_back({.stream = stream, .extent = padded.extent, .level = level_of_stream(stream, program)});
    ++stream;
  }
  for (size_t i = 0; i < program.followed.size(); ++i) {
    const FollowedLookup& lookup = program.followed[i];
    if (lookup_of_columns(lookup.table, program) != i)
      detours.push_back({.lookup = i, .level = level_of_stream(lookup.ids, program)});
  }
  HomeAssigner(*this, vectors.registers).assign(gains_from_vectors_abreast(program, vectors.lanes));
}

// By the whole space, since the next slice goes on where this one ends.
bool LoopPlan::is_long_run(size_t number, const TileProgram& program) const {
  constexpr int64_t fewest_elements = 32768;
  if (std::ranges::count(program.followed, number, &FollowedLookup::table) > 0) return false;
  const Stream& stream = program.streams[number];
  int64_t elements = 1;
  for (auto loop = loops.rbegin(); loop != loops.rend() && stream.strides[*loop] == elements; ++loop)
    elements *= program.space[*loop];
  return stream.indices.empty() && loops.back() == program.column_iterator && elements >= fewest_elements;
}

LoopPlan::Home LoopPlan::home_of(size_t op, int vector) const {
  Home home = homes[op];
  if (levels[op] == loops.size()) home.number += vector * inner_registers;
  return home;
}

// Not for short formulas or little work, whose code would only take longer to write.
bool LoopPlan::gains_from_vectors_abreast(const TileProgram& program, int lanes) const {
  constexpr int64_t fewest_ops = 12;
  constexpr int64_t fewest_points = 4096;
  const bool has_long_inner_rows =
      loops.back() == program.column_iterator && space[loops.back()] >= 4 * lanes;
  const int64_t inner_ops = std::ranges::count(levels, loops.size());
  return has_long_inner_rows && inner_ops >= fewest_ops && ir::product(program.space) >= fewest_points;
}

// The columns are the innermost loop, unless reduced rows can be walked inside them.
void LoopPlan::order_loops(const TileProgram& program, int lanes) {
  const size_t columns = program.column_iterator;
  const std::vector<bool> is_reduced = find_reduced_iterators(ops, program);
  std::vector<size_t> others;
  int64_t reduced_rows = 1;
  for (size_t i = 0; i < space.size(); ++i) {
    if (i == columns || space[i] == 1) continue;
    others.push_back(i);
    if (is_reduced[i]) reduced_rows *= space[i];
  }
  const bool are_few = reduced_rows <= most_rows_walked_first;
  const bool are_narrow = space[columns] <= most_vectors_in_narrow_row * lanes;
  const bool walks_rows_first = !is_reduced[columns] && (are_few || are_narrow);

  std::vector<size_t> inside_columns;
  for (const size_t i : others) {
    std::vector<size_t>& place = walks_rows_first && is_reduced[i] ? inside_columns : loops;
    place.push_back(i);
  }
  loops.push_back(columns);
  loops.insert(loops.end(), inside_columns.begin(), inside_columns.end());
}

// Just inside the innermost loop that changes its arguments or its address. A store counts only its address.
size_t LoopPlan::level_of(size_t op, const TileProgram& program) const {
  const MicroOp& micro = ops[op];
  if (is_store(op)) {
    const bool has_floats = holds_floats(program.streams[micro.stream].type);
    if (micro.accumulator == ir::Accumulator::set || !has_floats) return loops.size();
  }

  if (micro.has_stream()) return level_of_stream(micro.stream, program);
  size_t level = 0;
  for (const size_t arg : micro.args) level = std::max(level, levels[arg]);
  return level;
}

size_t LoopPlan::level_of_stream(size_t stream, const TileProgram& program) const {
  size_t level = 0;
  for (size_t depth = 0; depth < loops.size(); ++depth) {
    if (moves_along(stream, loops[depth], program)) level = depth + 1;
  }
  return level;
}

int64_t LoopPlan::terms_in_a_lane(size_t op, const TileProgram& program, int lanes) const {
  int64_t terms = 1;
  for (size_t depth = levels[op]; depth < loops.size(); ++depth) {
    const size_t iterator = loops[depth];
    terms *= iterator == program.column_iterator ? divide_up(space[iterator], lanes) : space[iterator];
  }
  return terms;
}

}  // namespace graft::cpu::x64
