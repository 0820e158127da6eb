// Expands a tile program's instructions into micro-ops, each about one machine instruction.
//
//   %0 = load x                 %0 = load x
//   %1 = abs %0         =>      %1 = constant 0x7fffffff
//   store y, %1                 %2 = bit_and %0, %1
//                               store y, %2
#include "framework/cpu/x64/micro_ops.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <limits>
#include <utility>

#include "framework/cpu/vector/f32_format.h"
#include "framework/cpu/vector/formulas-inl.h"
#include "framework/cpu/x64/followed_lookups.h"
#include "framework/cpu/x64/micro_op_writer.h"
#include "framework/ir/assignment.h"

namespace graft::cpu::x64 {
namespace {

using Code = MicroOp::Code;
using Value = MicroOpWriter::Value;
using Formula = Value (*)(MicroOpWriter&, Value, Value, Value);

// One formula for each operation of the table, in its order.
template <size_t... ops>
constexpr std::array<Formula, sizeof...(ops)> all_formulas(std::index_sequence<ops...> /*all*/) {
  return {&HWY_NAMESPACE::formulas::apply<static_cast<ir::Op>(ops), MicroOpWriter, Value>...};
}

std::optional<Value> expand_on_floats(MicroOpWriter& writer, ir::Op op, std::vector<Value> args) {
  static constexpr auto formulas = all_formulas(std::make_index_sequence<ir::op_count>{});
  args.resize(ir::max_arity);  // A formula does not look at arguments past its own.
  const Value result = formulas.at(static_cast<size_t>(op))(writer, args[0], args[1], args[2]);
  return writer.is_incomplete() ? std::nullopt : std::optional(result);
}

std::optional<Value> expand_on_integers(MicroOpWriter& writer, ir::Op op, const std::vector<Value>& args) {
  // clang-format off
  switch (op) {
    case ir::Op::add: return writer.make(Code::add_integers, args);
    case ir::Op::sub: return writer.make(Code::sub_integers, args);
    case ir::Op::mul: return writer.make(Code::mul_integers, args);
    case ir::Op::max: return writer.make(Code::max_integers, args);
    case ir::Op::min: return writer.make(Code::min_integers, args);
    default: return std::nullopt;
  }
  // clang-format on
}

// As ir::to_integer does it. The instruction alone gives the lowest integer for NaN and for what is too
// large.
Value expand_to_integer(MicroOpWriter& writer, Value a) {
  const Value truncated = writer.make(Code::to_integer, {a});
  const Value largest = writer.bits(std::numeric_limits<int32_t>::max());
  const Value past_largest = writer.number(0x1p31F);
  const Value saturated = writer.choose(MicroOpWriter::greater_equal(a, past_largest), largest, truncated);
  return writer.choose(MicroOpWriter::is_nan(a), writer.number(0), saturated);
}

// As `uniform_from_bits` does it. A state has 64 bits, so one vector of them serves every other lane.
Value expand_random(MicroOpWriter& writer, size_t stream) {
  const Value even = writer.once({.code = Code::random_in_even_lanes, .stream = stream});
  const Value odd = writer.once({.code = Code::random_in_odd_lanes, .stream = stream});
  const Value part = writer.make(Code::to_float, {writer.make(Code::bit_or, {even, odd})});
  const Value width = writer.number(0x1p-23F);
  const Value half_width = writer.number(0x1p-24F);
  return writer.mul_add(part, width, half_width);
}

std::optional<Value> expand(MicroOpWriter& writer, const Instruction& instruction,
                            const std::vector<Value>& args) {
  using Kind = Instruction::Kind;
  switch (instruction.kind) {
    case Kind::constant:
      return writer.number(instruction.number);
    case Kind::load:
      return writer.once({.code = Code::load, .stream = instruction.stream});
    case Kind::position:
      return writer.once({.code = Code::position, .stream = instruction.stream});
    case Kind::compute:
      if (instruction.on_integers) return expand_on_integers(writer, instruction.op, args);
      return expand_on_floats(writer, instruction.op, args);
    case Kind::to_float:
      return writer.make(Code::to_float, args);
    case Kind::to_integer:
      return expand_to_integer(writer, args[0]);
    case Kind::store:
      return writer.store(args[0], instruction.stream, instruction.accumulator);
    case Kind::random:
      return expand_random(writer, instruction.stream);
  }
  return std::nullopt;
}

// Machine code counts positions in floats.
bool is_plain_position(const TileProgram& program, const Instruction& position) {
  const ir::Index& index = program.streams[position.stream].indices[0];
  const auto [low, high] = ir::range(index, program.space);
  const bool fits_float = std::max(-low, high) < f32_exact_integers;
  return !position.on_integers && index.lookups.empty() && fits_float;
}

// Machine code keeps running values only of floats, and a maximum needs no check for overflow.
bool accumulates_plainly(const TileProgram& program, const Instruction& access) {
  const Stream& stream = program.streams[access.stream];
  if (access.accumulator == ir::Accumulator::set || !holds_integers(stream.type)) return true;
  return access.accumulator == ir::Accumulator::max && access.on_integers &&
         stream.type == ElementType::i32 && moves_along(access.stream, program.column_iterator, program);
}

// Offsets within a row are 32-bit numbers in the code.
bool has_short_rows(const TileProgram& program, const Stream& stream) {
  constexpr int64_t too_far = int64_t{1} << 26;
  const size_t columns = program.column_iterator;
  return std::abs(stream.strides[columns]) * program.space[columns] < too_far;
}

// Machine code moves whole vectors, one broadcast element, or a lane at a time. For a lookup that it does not
// follow, its caller finds where each row starts.
bool is_plain_access(const TileProgram& program, const Instruction& access) {
  const Stream& stream = program.streams[access.stream];
  if (stream.gathers_along_others || !accumulates_plainly(program, access)) return false;
  if (!goes_lane_by_lane(access.stream, program)) return true;
  const std::optional<size_t> lookup = lookup_of_columns(access.stream, program);
  if (lookup && !has_short_rows(program, program.streams[program.followed[*lookup].ids])) return false;
  return size_of(stream.type) == size_of(ElementType::f32) && has_short_rows(program, stream);
}

// The counter's steps along a row are 32-bit numbers in the code.
bool is_plain_random(const TileProgram& program, const Instruction& random) {
  constexpr int64_t too_far = int64_t{1} << 28;
  const Stream& stream = program.streams[random.stream];
  const int64_t row_span = stream.strides[program.column_iterator] * program.space[program.column_iterator];
  return stream.is_random() && !stream.gathers_along_others && std::abs(row_span) < too_far;
}

bool has_plain_stream(const TileProgram& program, const Instruction& instruction) {
  if (instruction.stream == Instruction::none) return true;
  if (instruction.kind == Instruction::Kind::position) return is_plain_position(program, instruction);
  if (instruction.kind == Instruction::Kind::random) return is_plain_random(program, instruction);
  return is_plain_access(program, instruction);
}

// Machine code skips whole rows. It tests an index inside the loops that move it, so no access with that
// index may stay the same along one of them: it would be taken out of that loop, and come before the test.
bool has_plain_padding(const TileProgram& program) {
  const auto is_plain = [&](const ir::Subscript& padded) {
    const auto moves_with_it = [&](const Stream& stream) {
      // Lookups are read before any test.
      if (ir::has_lookups(stream.access) || stream.is_random()) return false;
      if (std::ranges::count(stream.access.subscripts, padded.index, &ir::Subscript::index) == 0) return true;
      for (size_t i = 0; i < program.space.size(); ++i) {
        if (padded.index.scale(i) != 0 && stream.strides[i] == 0) return false;
      }
      return true;
    };
    return padded.index.scale(program.column_iterator) == 0 && std::in_range<int32_t>(padded.extent) &&
           std::ranges::all_of(program.streams, moves_with_it);
  };
  return std::ranges::all_of(program.padding, is_plain);
}

std::vector<MicroOp> without_unused(const std::vector<MicroOp>& ops) {
  std::vector<bool> is_used(ops.size());
  for (size_t i = ops.size(); i-- > 0;) {
    if (ops[i].code == Code::store) is_used[i] = true;
    if (!is_used[i]) continue;
    for (const Value arg : ops[i].args) is_used[arg] = true;
  }
  std::vector<MicroOp> kept;
  std::vector<Value> new_positions(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    if (!is_used[i]) continue;
    new_positions[i] = kept.size();
    kept.push_back(ops[i]);
    for (Value& arg : kept.back().args) arg = new_positions[arg];
  }
  return kept;
}

}  // namespace

std::optional<std::vector<MicroOp>> to_micro_ops(const TileProgram& program) {
  if (!has_plain_padding(program)) return std::nullopt;
  MicroOpWriter writer;
  std::vector<Value> values;  // Of each instruction.
  for (const Instruction& instruction : program.instructions) {
    if (!has_plain_stream(program, instruction)) return std::nullopt;
    std::vector<Value> args;
    for (const size_t arg : instruction.args) {
      if (arg != Instruction::none) args.push_back(values[arg]);
    }
    const std::optional<Value> value = expand(writer, instruction, args);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return without_unused(writer.ops());
}

}  // namespace graft::cpu::x64
