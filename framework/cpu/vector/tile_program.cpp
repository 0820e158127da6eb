#include "framework/cpu/vector/tile_program.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "framework/cpu/vector/small_integers.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"

namespace graft::cpu {
namespace {

using namespace ir;
using Kind = Instruction::Kind;
using Arguments = std::array<size_t, 3>;
constexpr size_t none = Instruction::none;

// Columns run along the iterator where most of the memory traffic is contiguous.
size_t choose_columns(const std::vector<Assignment>& assignments, const Extents& space) {
  std::vector<double> cost(space.size());
  const auto weigh = [&](const Access& access, double weight) {
    const Index address = runtime::affine_address(access);
    for (size_t i = 0; i < space.size(); ++i) {
      const bool gathers = std::ranges::any_of(access.subscripts, [&](const Subscript& each) {
        return !each.index.lookups.empty() && depends_on(each.index, i);
      });
      const double vectors = 1.0 / static_cast<double>(std::min<int64_t>(space[i], 16));
      cost[i] += weight * (gathers                                          ? 8
                           : address.scale(i) == 0 || address.scale(i) == 1 ? 2 * vectors
                                                                            : 1 + vectors);
    }
  };
  for (const Assignment& assignment : assignments) {
    weigh(assignment.target, 1.5);
    iter(assignment.value, [&](const Expr& expr) {
      if (expr.op == Op::load) weigh(expr.access, 1);
    });
  }
  return static_cast<size_t>(std::min_element(cost.rbegin(), cost.rend()).base() - cost.begin()) - 1;
}

// Rows run along the innermost other iterator that is long enough to fill a tile, or else along the longest.
size_t choose_rows(const TileProgram& program) {
  const size_t columns = program.column_iterator;
  const int64_t enough = std::clamp<int64_t>(256 / program.space[columns], 2, 16);
  size_t best = program.space.size() - 1;
  for (size_t i = best; i-- > 0;) {
    const bool is_tied = std::ranges::any_of(program.padding, [&](const Subscript& each) {
      return each.index.scale(i) != 0 && each.index.scale(columns) != 0;
    });
    if (i != columns && !is_tied &&
        std::min(program.space[i], enough) > std::min(program.space[best], enough))
      best = i;
  }
  return best;
}

bool has_one_plain_lookup(const Access& access) {
  if (access.subscripts.size() != 2 || access.subscripts[1].index.lookups.size() != 1) return false;
  const Access& source = access.subscripts[1].index.lookups[0].source;
  return source.subscripts.size() == 1 && access.subscripts[1].index == Index{.lookups = {{1, source}}};
}

class Builder {
 public:
  Builder(const Nodes& nodes, const std::set<NodeId>& unstored) : nodes_(nodes), unstored_(unstored) {}

  TileProgram build(const std::vector<Assignment>& assignments) {
    program_.space = assignments.front().space;
    program_.column_iterator = choose_columns(assignments, program_.space);
    program_.space.push_back(1);  // For tiles of one row.
    std::map<NodeId, const Assignment*> last_writes;
    for (const Assignment& assignment : assignments) {
      last_writes[assignment.target.node] = &assignment;
      iter(assignment, [&](const Subscript& subscript) {
        if (is_padded(subscript, program_.space)) program_.padding.push_back(subscript);
      });
    }
    program_.row_iterator = choose_rows(program_);
    for (const Assignment& assignment : assignments)
      add(assignment, last_writes[assignment.target.node] == &assignment);
    decide_aliases();
    return std::move(program_);
  }

 private:
  void add(const Assignment& assignment, bool is_last_write) {
    target_ = assignment.target.node;
    if (nodes_[target_].type == ElementType::i32) {
      assign_integers(assignment);
    } else {
      assign_floats(assignment, is_last_write);
    }
    if (largest_gap_ != none) store_largest_gap();
  }

  void assign_floats(const Assignment& assignment, bool is_last_write) {
    const Access& target = assignment.target;
    const Accumulator accumulator = assignment.accumulator;
    if (is_injective(target, program_.space)) {
      const size_t value =
          accumulator == Accumulator::set
              ? evaluate(assignment.value)
              : evaluate(call(accumulator_info(accumulator).op, load(target), assignment.value));
      current_[target.node] = value;
      if (is_last_write && !unstored_.contains(target.node)) store(target, Accumulator::set, value);
    } else if (accumulator == Accumulator::sub) {
      store(target, Accumulator::add, evaluate(call(Op::neg, assignment.value)));
    } else if (accumulator == Accumulator::div) {
      store(target, Accumulator::mul, evaluate(call(Op::div, constant(1), assignment.value)));
    } else {
      store(target, accumulator, evaluate(assignment.value));
    }
  }

  void assign_integers(const Assignment& assignment) {
    const Access& target = assignment.target;
    const Accumulator accumulator = assignment.accumulator;
    const Op op = accumulator_info(accumulator).op;
    // A quotient and a power may be fractions, which the store truncates.
    const bool stays_whole = accumulator != Accumulator::div && accumulator != Accumulator::pow;
    if (accumulator == Accumulator::set) {
      store(target, Accumulator::set, evaluate_integer(assignment.value));
    } else if (!gives_integer(assignment.value, nodes_)) {
      store(target, accumulator, evaluate(assignment.value));
    } else if (stays_whole && is_injective(target, program_.space)) {
      store(target, Accumulator::set, evaluate_integer(call_on_integers(op, load(target), assignment.value)));
    } else {
      store(target, accumulator, evaluate_integer(assignment.value));
      program_.instructions.back().on_integers = true;
    }
  }

  void store(const Access& target, Accumulator accumulator, size_t value) {
    push({.kind = Kind::store,
          .accumulator = accumulator,
          .args = {value, none, none},
          .stream = stream(target),
          .varies = true});
  }

  void store_largest_gap() {
    OverflowChecks& checks = program_.overflow_checks;
    checks.gaps = static_cast<NodeId>(nodes_.size());
    const Subscript own{.index = {.offset = std::ssize(checks.targets)}};
    store({.node = checks.gaps, .subscripts = {own}}, Accumulator::max, std::exchange(largest_gap_, none));
    checks.targets.push_back(target_);
  }

  bool is_small(const Expr& integer) const { return is_small_integer(integer, program_.space); }

  // The expression's value as a float.
  size_t evaluate(const Expr& expr) {
    if (expr.on_integers && is_comparison(expr.op)) {
      // Rounding takes no integer to, or past, a small one.
      if (!is_small(expr.args[0]) && !is_small(expr.args[1])) return compare_integers(expr);
    } else if (expr.on_integers && !is_small(expr)) {
      return to_float(evaluate_integer(expr));
    }
    switch (expr.op) {
      case Op::constant:
        return number(static_cast<float>(expr.number));
      case Op::load: {
        if (gives_integer(expr, nodes_)) return to_float(evaluate_integer(expr));
        const auto written = current_.find(expr.access.node);
        return written != current_.end() ? written->second : leaf(Kind::load, stream(expr.access));
      }
      case Op::position:
        return leaf(Kind::position, stream({}, expr.indices));
      case Op::random:
        return leaf(Kind::random, stream({}, expr.indices));
      case Op::add:
        for (size_t i = 0; i < 2; ++i) {
          const Expr& product = expr.args[i];
          if (product.op == Op::mul && product.on_integers == expr.on_integers)
            return compute(Op::mul_add, {evaluate(product.args[0]), evaluate(product.args[1]),
                                         evaluate(expr.args[1 - i])});
        }
        break;
      default:
        break;
    }
    Arguments args{none, none, none};
    for (size_t i = 0; i < expr.args.size(); ++i) args.at(i) = evaluate(expr.args[i]);
    const size_t result = compute(expr.op, args);
    // An integer 0 has no sign, and adding 0 takes it from a float.
    const bool may_sign_zero = expr.op == Op::neg || expr.op == Op::mul || expr.op == Op::nonzero_mul;
    return expr.on_integers && may_sign_zero ? compute(Op::add, {result, number(0), none}) : result;
  }

  // The expression's value as an integer. A float is truncated and saturated.
  size_t evaluate_integer(const Expr& expr) {
    if (!gives_integer(expr, nodes_)) return convert(Kind::to_integer, evaluate(expr));
    if (expr.op == Op::constant) return integer(to_integer(expr.number));
    if (expr.op == Op::load) return leaf(Kind::load, stream(expr.access));
    if (is_small(expr)) return convert(Kind::to_integer, evaluate(expr));
    if (expr.op == Op::position) return leaf(Kind::position, stream({}, expr.indices), true);

    Arguments args{none, none, none};
    for (size_t i = 0; i < expr.args.size(); ++i)
      args.at(i) = is_value_argument(expr.op, i) ? evaluate_integer(expr.args[i]) : evaluate(expr.args[i]);
    const size_t a = args[0];
    const size_t b = args[1];
    switch (expr.op) {
      case Op::identity:
      case Op::floor:
        return a;
      case Op::neg:
        return checked(Op::sub, integer(0), a);
      case Op::abs:
        return on_integers(Op::max, a, checked(Op::sub, integer(0), a));
      case Op::sign:
        return on_integers(Op::min, on_integers(Op::max, a, integer(-1)), integer(1));
      case Op::relu:
        return on_integers(Op::max, a, integer(0));
      case Op::max:
      case Op::min:
        return on_integers(expr.op, a, b);
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::pow:
        return checked(expr.op, a, b);
      case Op::nonzero_mul:
        return checked(Op::mul, a, b);
      default:
        return compute(expr.op, args);  // It selects an argument or 0, whose bits are the same in both types.
    }
  }

  // Compares a difference with 0. It may wrap around, but is 0 only if its two sides are equal.
  size_t compare_integers(const Expr& comparison) {
    const size_t a = evaluate_integer(comparison.args[0]);
    const size_t b = evaluate_integer(comparison.args[1]);
    const auto test = [&](Op op, size_t left, size_t right) {
      return compute(op, {to_float(on_integers(Op::sub, left, right)), number(0), none});
    };
    switch (comparison.op) {
      case Op::less:
        return test(Op::not_equal, on_integers(Op::min, a, b), b);
      case Op::less_equal:
        return test(Op::equal, on_integers(Op::min, a, b), a);
      case Op::greater:
        return test(Op::not_equal, on_integers(Op::max, a, b), b);
      case Op::greater_equal:
        return test(Op::equal, on_integers(Op::max, a, b), a);
      default:
        return test(comparison.op, a, b);
    }
  }

  // An operation on integers that might overflow. See OverflowChecks.
  size_t checked(Op op, size_t a, size_t b) {
    const size_t estimate = compute(op, {to_float(a), to_float(b), none});
    const size_t result = on_integers(op, a, b);
    const size_t difference = compute(Op::sub, {to_float(result), estimate, none});
    const size_t gap = compute(Op::abs, {difference, none, none});
    largest_gap_ = largest_gap_ == none ? gap : compute(Op::max, {largest_gap_, gap, none});
    return result;
  }

  size_t number(float value) { return once({.kind = Kind::constant, .number = value}); }
  size_t integer(int32_t value) { return number(std::bit_cast<float>(value)); }
  size_t to_float(size_t value) { return convert(Kind::to_float, value); }
  size_t convert(Kind kind, size_t value) { return derive({.kind = kind, .args = {value, none, none}}); }
  size_t compute(Op op, const Arguments& args) { return derive({.op = op, .args = args}); }
  size_t on_integers(Op op, size_t a, size_t b) {
    return derive({.op = op, .args = {a, b, none}, .on_integers = true});
  }

  size_t derive(Instruction instruction) {
    for (const size_t arg : instruction.args) {
      if (arg == none) continue;
      instruction.varies |= program_.instructions[arg].varies;
      instruction.varies_by_row |= program_.instructions[arg].varies_by_row;
      instruction.varies_by_column |= program_.instructions[arg].varies_by_column;
    }
    return once(instruction);
  }

  size_t leaf(Kind kind, size_t which, bool counts_integers = false) {
    const Stream& source = program_.streams[which];
    const auto follows = [&](size_t iterator) {
      return depends_on(source.access, iterator) ||
             std::ranges::any_of(source.indices,
                                 [&](const Index& index) { return depends_on(index, iterator); });
    };
    // Under padding, a load may only run where the padding has been checked.
    Instruction instruction{
        .kind = kind, .stream = which, .on_integers = counts_integers, .varies = !program_.padding.empty()};
    for (size_t i = 0; i < program_.space.size(); ++i) instruction.varies |= follows(i);
    instruction.varies_by_row = follows(program_.row_iterator);
    instruction.varies_by_column = follows(program_.column_iterator);
    return once(instruction);
  }

  size_t stream(const Access& access, const std::vector<Index>& indices = {}) {
    std::vector<size_t>& candidates = streams_[access.node];
    for (const size_t which : candidates) {
      if (program_.streams[which].access == access && program_.streams[which].indices == indices)
        return which;
    }
    const Index address = indices.empty() ? runtime::affine_address(access) : indices.back();
    Stream added{.access = access, .indices = indices, .offset = address.offset};
    if (indices.empty() && access.node != program_.overflow_checks.gaps)
      added.type = nodes_[access.node].type;
    for (size_t i = 0; i < program_.space.size(); ++i) added.strides.push_back(address.scale(i));
    const auto note = [&](Index index, bool counts_whole) {
      if (!counts_whole) index.scales.clear();
      added.has_lookups = true;
      added.gathers_rows |= depends_on(index, program_.row_iterator);
      added.gathers_columns |= depends_on(index, program_.column_iterator);
    };
    for (const Subscript& subscript : access.subscripts) {
      if (!subscript.index.lookups.empty()) note(subscript.index, true);
    }
    for (const Index& index : indices) note(index, &index != &indices.back());
    added.picks = added.gathers_columns && has_one_plain_lookup(access);
    program_.streams.push_back(std::move(added));
    return candidates.emplace_back(program_.streams.size() - 1);
  }

  size_t once(const Instruction& instruction) {
    const auto key =
        std::tuple(instruction.kind, instruction.op, instruction.args,
                   std::bit_cast<uint32_t>(instruction.number), instruction.stream, instruction.on_integers);
    const auto [entry, is_new] = known_.try_emplace(key, program_.instructions.size());
    if (is_new) push(instruction);
    return entry->second;
  }

  void push(Instruction instruction) {
    instruction.target = target_;
    instruction.last_use = program_.instructions.size();
    for (const size_t arg : instruction.args) {
      if (arg != none) program_.instructions[arg].last_use = instruction.last_use;
    }
    program_.instructions.push_back(instruction);
  }

  bool is_contiguous(const Instruction& instruction) const {
    const Stream& elements = program_.streams[instruction.stream];
    return elements.strides[program_.column_iterator] == 1 && !elements.gathers_rows &&
           !elements.gathers_columns;
  }

  void decide_aliases() {
    std::vector<Instruction>& all = program_.instructions;
    std::map<NodeId, size_t> stored_at;
    for (size_t i = all.size(); i-- > 0;) {
      Instruction& instruction = all[i];
      if (instruction.kind != Kind::store && instruction.kind != Kind::load) continue;
      const NodeId node = program_.streams[instruction.stream].access.node;
      if (instruction.kind == Kind::load) {
        instruction.may_alias = is_contiguous(instruction) &&
                                (!stored_at.contains(node) || stored_at[node] >= instruction.last_use);
        continue;
      }
      stored_at[node] = i;
      Instruction& value = all[instruction.args[0]];
      const bool fills_tile =
          value.varies_by_column && (value.varies_by_row || program_.space[program_.row_iterator] == 1);
      if (instruction.args[0] + 1 == i && value.kind == Kind::compute && fills_tile &&
          instruction.accumulator == Accumulator::set) {
        value.may_alias = instruction.may_alias = is_contiguous(instruction);
      }
    }
  }

  const Nodes& nodes_;
  const std::set<NodeId>& unstored_;
  TileProgram program_;
  std::map<NodeId, size_t> current_;  // The value that each node written so far has at this point.
  std::map<NodeId, std::vector<size_t>> streams_;
  std::map<std::tuple<Kind, Op, Arguments, uint32_t, size_t, bool>, size_t> known_;
  NodeId target_ = NodeId::none;  // Of the assignment that is being added.
  size_t largest_gap_ = none;     // In that assignment.
};

}  // namespace

TileProgram build_tile_program(const std::vector<Assignment>& assignments, const Nodes& nodes,
                               const std::set<NodeId>& unstored) {
  return Builder(nodes, unstored).build(assignments);
}

}  // namespace graft::cpu
