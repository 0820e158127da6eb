// Turns the assignments of one loop into straight-line code, which tiles interpret or machine code is made
// from.
//
//   t[i] = x[i] * w[i] + 1              %0 = load x         %3 = mul_add %0, %1, %2
//   y[i] = relu(t[i])          =>       %1 = load w         %4 = relu %3
//   (nothing else reads t)              %2 = constant 1     store y, %4
//
// This file decides what is stored. tile_iterators chooses the tile, tile_expressions the instructions for a
// right side, instruction_writer appends them, and tile_aliases spares copies.
#include "framework/cpu/vector/tile_program.h"

#include <map>
#include <utility>

#include "framework/cpu/vector/instruction_writer.h"
#include "framework/cpu/vector/tile_aliases.h"
#include "framework/cpu/vector/tile_expressions.h"
#include "framework/cpu/vector/tile_iterators.h"
#include "framework/ir/assignment.h"
#include "framework/ir/integers.h"
#include "framework/ir/visit.h"

namespace graft::cpu {
namespace {

// It has its space, its padding and its tile's iterators, but no instructions yet.
TileProgram empty_program(const std::vector<ir::Assignment>& assignments) {
  TileProgram program{.space = assignments.front().space};
  program.space.push_back(1);  // For tiles of one row.
  for (const ir::Assignment& assignment : assignments) {
    ir::iter(assignment, [&](const ir::Subscript& subscript) {
      if (ir::is_padded(subscript, program.space)) program.padding.push_back(subscript);
    });
  }
  program.column_iterator = choose_column_iterator(assignments);
  program.row_iterator = choose_row_iterator(program);
  return program;
}

class AssignmentWriter {
 public:
  AssignmentWriter(TileProgram& program, const ir::Nodes& nodes, const std::set<ir::NodeId>& unstored)
      : program_(program),
        nodes_(nodes),
        unstored_(unstored),
        writer_(program, nodes),
        expressions_(writer_, nodes, program.space) {}

  void write(const std::vector<ir::Assignment>& assignments) {
    for (const ir::Assignment& assignment : assignments)
      last_writes_[part_of(assignment.target)] = &assignment;
    for (const ir::Assignment& assignment : assignments) write(assignment);
  }

 private:
  using Accumulator = ir::Accumulator;
  using Value = InstructionWriter::Value;

  void write(const ir::Assignment& assignment) {
    const ir::NodeId target = assignment.target.node;
    writer_.start_assignment_to(target);
    if (holds_integers(nodes_[target].type)) {
      assign_integers(assignment);
    } else if (ir::is_injective(assignment.target, program_.space)) {
      update_floats(assignment);
    } else {
      reduce_floats(assignment);
    }
    if (const std::optional<Value> gap = expressions_.take_largest_gap()) store_gap(target, *gap);
  }

  // Each iteration has an element of its own, so `y += v` is `y = y + v`, and only the last y needs storing.
  void update_floats(const ir::Assignment& assignment) {
    const ir::Access& target = assignment.target;
    const ir::Op op = ir::accumulator_info(assignment.accumulator).op;
    Value value = assignment.accumulator == Accumulator::set
                      ? expressions_.as_float(assignment.value)
                      : expressions_.as_float(ir::call(op, ir::load(target), assignment.value));
    // No instruction that every CPU has rounds to bf16, so the store only drops bits.
    if (nodes_[target.node].type == ElementType::bf16) value = writer_.on_floats(ir::Op::to_bf16, {value});
    expressions_.forward(target, value);
    const bool is_last_write = last_writes_.at(part_of(target)) == &assignment;
    if (is_last_write && !unstored_.contains(target.node)) writer_.store(target, Accumulator::set, value);
  }

  // Lanes are joined with each other before they reach the target, which sub and div would get wrong.
  void reduce_floats(const ir::Assignment& assignment) {
    const ir::Access& target = assignment.target;
    if (assignment.accumulator == Accumulator::sub) {
      const ir::Expr negative = ir::call(ir::Op::neg, assignment.value);
      writer_.store(target, Accumulator::add, expressions_.as_float(negative));
    } else if (assignment.accumulator == Accumulator::div) {
      const ir::Expr inverse = ir::call(ir::Op::div, ir::constant(1), assignment.value);
      writer_.store(target, Accumulator::mul, expressions_.as_float(inverse));
    } else {
      writer_.store(target, assignment.accumulator, expressions_.as_float(assignment.value));
    }
  }

  // A store that accumulates into integers goes element by element, so a set is used where one will do.
  void assign_integers(const ir::Assignment& assignment) {
    const ir::Access& target = assignment.target;
    const Accumulator accumulator = assignment.accumulator;
    // A quotient and a power may be fractions, which the store truncates.
    const bool stays_whole = accumulator != Accumulator::div && accumulator != Accumulator::pow;
    if (accumulator == Accumulator::set) {
      writer_.store(target, Accumulator::set, expressions_.as_integer(assignment.value));
    } else if (!ir::gives_integer(assignment.value, nodes_)) {
      writer_.store(target, accumulator, expressions_.as_float(assignment.value));
    } else if (stays_whole && ir::is_injective(target, program_.space)) {
      const ir::Op op = ir::accumulator_info(accumulator).op;
      const ir::Expr updated = ir::call_on_integers(op, ir::load(target), assignment.value);
      writer_.store(target, Accumulator::set, expressions_.as_integer(updated));
    } else {
      writer_.accumulate_integer(target, accumulator, expressions_.as_integer(assignment.value));
    }
  }

  // gaps[this assignment] max= gap
  void store_gap(ir::NodeId target, Value gap) {
    OverflowChecks& checks = program_.overflow_checks;
    checks.gaps = static_cast<ir::NodeId>(nodes_.size());
    const ir::Subscript own_element{.index = {.offset = std::ssize(checks.targets)}};
    writer_.store({.node = checks.gaps, .subscripts = {own_element}}, Accumulator::max, gap);
    checks.targets.push_back(target);
  }

  TileProgram& program_;
  const ir::Nodes& nodes_;
  const std::set<ir::NodeId>& unstored_;
  InstructionWriter writer_;
  TileExpressions expressions_;
  std::map<NodePart, const ir::Assignment*> last_writes_;
};

}  // namespace

TileProgram build_tile_program(const std::vector<ir::Assignment>& assignments, const ir::Nodes& nodes,
                               const std::set<ir::NodeId>& unstored) {
  TileProgram program = empty_program(assignments);
  AssignmentWriter(program, nodes, unstored).write(assignments);
  mark_aliases(program);
  return program;
}

}  // namespace graft::cpu
