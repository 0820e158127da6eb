#include "framework/cpu/vector/instruction_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "framework/cpu/vector/tile_iterators.h"

namespace graft::cpu {
namespace {

bool stream_depends_on(const Stream& stream, size_t iterator) {
  const auto depends = [&](const ir::Index& index) { return ir::depends_on(index, iterator); };
  return ir::depends_on(stream.access, iterator) || std::ranges::any_of(stream.indices, depends);
}

// The indices that a run evaluates anew where they change, as the stream's strides do not cover them.
std::vector<ir::Index> evaluated_indices(const Stream& stream) {
  std::vector<ir::Index> evaluated = stream.indices;
  // The last is a position or a random number's counter, whose iterators the strides do cover.
  if (!evaluated.empty()) evaluated.back().scales.clear();
  for (const ir::Subscript& subscript : stream.access.subscripts) {
    if (!subscript.index.lookups.empty()) evaluated.push_back(subscript.index);
  }
  return evaluated;
}

}  // namespace

InstructionWriter::Value InstructionWriter::number(float value) {
  return once({.kind = Kind::constant, .number = value});
}

InstructionWriter::Value InstructionWriter::integer(int32_t value) {
  return number(std::bit_cast<float>(value));
}

InstructionWriter::Value InstructionWriter::load(const ir::Access& access) {
  return leaf({.kind = Kind::load, .stream = stream_of(access, {})});
}

InstructionWriter::Value InstructionWriter::position_as_float(const ir::Expr& position) {
  return leaf({.kind = Kind::position, .stream = stream_of({}, position.indices)});
}

InstructionWriter::Value InstructionWriter::position_as_integer(const ir::Expr& position) {
  return leaf({.kind = Kind::position, .stream = stream_of({}, position.indices), .on_integers = true});
}

InstructionWriter::Value InstructionWriter::random(const ir::Expr& random) {
  return leaf({.kind = Kind::random, .stream = stream_of({}, random.indices)});
}

InstructionWriter::Value InstructionWriter::on_floats(ir::Op op, const Values& args) {
  return from_arguments({.kind = Kind::compute, .op = op}, args);
}

InstructionWriter::Value InstructionWriter::on_integers(ir::Op op, const Values& args) {
  return from_arguments({.kind = Kind::compute, .op = op, .on_integers = true}, args);
}

InstructionWriter::Value InstructionWriter::to_float(Value integer) {
  return from_arguments({.kind = Kind::to_float}, {integer});
}

InstructionWriter::Value InstructionWriter::to_integer(Value number) {
  return from_arguments({.kind = Kind::to_integer}, {number});
}

void InstructionWriter::store(const ir::Access& target, ir::Accumulator accumulator, Value value) {
  Instruction store{
      .kind = Kind::store, .accumulator = accumulator, .stream = stream_of(target, {}), .varies = true};
  store.args[0] = value;
  append(store);
}

void InstructionWriter::accumulate_integer(const ir::Access& target, ir::Accumulator accumulator,
                                           Value value) {
  store(target, accumulator, value);
  program_.instructions.back().on_integers = true;
}

size_t InstructionWriter::stream_of(const ir::Access& access, const std::vector<ir::Index>& indices) {
  std::vector<size_t>& candidates = streams_by_node_[access.node];
  for (const size_t candidate : candidates) {
    const Stream& stream = program_.streams[candidate];
    if (stream.access == access && stream.indices == indices) return candidate;
  }
  candidates.push_back(program_.streams.size());
  program_.streams.push_back(describe(access, indices));
  return candidates.back();
}

Stream InstructionWriter::describe(const ir::Access& access, const std::vector<ir::Index>& indices) const {
  const bool is_memory = indices.empty();
  const ir::Index address = is_memory ? runtime::affine_address(access) : indices.back();
  Stream stream{.access = access, .indices = indices, .offset = address.offset};
  if (is_memory && access.node != program_.overflow_checks.gaps) stream.type = nodes_[access.node].type;
  for (size_t i = 0; i < program_.space.size(); ++i) stream.strides.push_back(address.scale(i));
  for (const ir::Index& index : evaluated_indices(stream)) {
    stream.has_lookups = true;
    stream.gathers_rows |= ir::depends_on(index, program_.row_iterator);
    stream.gathers_columns |= ir::depends_on(index, program_.column_iterator);
    stream.gathers_along_first |= ir::depends_on(index, 0);
    for (size_t i = 1; i < program_.space.size(); ++i)
      stream.gathers_along_others |= ir::depends_on(index, i);
  }
  stream.picks = stream.gathers_columns && has_one_plain_lookup(access) && !is_narrow(stream.type);
  return stream;
}

InstructionWriter::Value InstructionWriter::leaf(Instruction instruction) {
  const Stream& stream = program_.streams[instruction.stream];
  // Under padding, a load may only run where the padding has been checked, which is in each tile.
  instruction.varies = !program_.padding.empty();
  for (size_t i = 0; i < program_.space.size(); ++i) instruction.varies |= stream_depends_on(stream, i);
  instruction.varies_by_row = stream_depends_on(stream, program_.row_iterator);
  instruction.varies_by_column = stream_depends_on(stream, program_.column_iterator);
  return once(instruction);
}

InstructionWriter::Value InstructionWriter::from_arguments(Instruction instruction, const Values& args) {
  for (size_t i = 0; i < args.size(); ++i) {
    const Instruction& argument = program_.instructions[args[i]];
    instruction.args.at(i) = args[i];
    instruction.varies |= argument.varies;
    instruction.varies_by_row |= argument.varies_by_row;
    instruction.varies_by_column |= argument.varies_by_column;
  }
  return once(instruction);
}

InstructionWriter::Value InstructionWriter::once(const Instruction& instruction) {
  const auto bits = std::bit_cast<uint32_t>(instruction.number);
  const Key key{instruction.kind,   instruction.op,         instruction.args, bits,
                instruction.stream, instruction.on_integers};
  const auto [entry, is_new] = known_.try_emplace(key, program_.instructions.size());
  if (is_new) append(instruction);
  return entry->second;
}

void InstructionWriter::append(Instruction instruction) {
  const size_t position = program_.instructions.size();
  instruction.target = target_;
  instruction.last_use = position;
  for (const size_t arg : instruction.args) {
    if (arg != Instruction::none) program_.instructions[arg].last_use = position;
  }
  program_.instructions.push_back(instruction);
}

}  // namespace graft::cpu
