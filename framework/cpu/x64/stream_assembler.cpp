#include "framework/cpu/x64/stream_assembler.h"

#include <bit>
#include <utility>

namespace graft::cpu::x64 {
namespace {

constexpr int line_bytes = 64;
// About what a core reads in the time that memory takes to answer.
constexpr int prefetch_bytes = 2048;

Xbyak::Xmm lowest_lane(const Xbyak::Xmm& whole) { return Xbyak::Xmm(whole.getIdx()); }

}  // namespace

StreamAssembler::StreamAssembler(const TileProgram& program, const LoopPlan& plan, int lanes)
    : NarrowAssembler(plan, lanes), program_(program), shifts_(program.streams.size()) {}

// Cursors.

void StreamAssembler::load_cursors() {
  for (size_t stream = 0; stream < program_.streams.size() && has_register(stream); ++stream)
    mov(cursor_registers_.at(stream), cursor_in_memory(stream));
}

// How far a cursor moves when the iterator grows by 1: in bytes or, for a position, in its value.
int64_t StreamAssembler::cursor_step(size_t stream, size_t iterator) const {
  const Stream& moved = program_.streams[stream];
  const bool is_position = !moved.indices.empty();
  return moved.strides[iterator] * (is_position ? 1 : size_of(moved.type));
}

void StreamAssembler::shift(size_t iterator, int64_t count) {
  for (size_t stream = 0; stream < shifts_.size(); ++stream)
    shifts_[stream] += cursor_step(stream, iterator) * count;
}

void StreamAssembler::move_cursors(size_t iterator, int64_t count) {
  for (size_t stream = 0; stream < program_.streams.size(); ++stream) {
    const int64_t distance = cursor_step(stream, iterator) * count;
    if (distance == 0) continue;
    if (has_register(stream)) {
      add_distance(cursor_registers_.at(stream), distance);
    } else {
      add_distance(cursor_in_memory(stream), distance);
    }
  }
}

void StreamAssembler::add_distance(const Xbyak::Operand& cursor, int64_t distance) {
  if (std::in_range<int32_t>(distance)) return add(cursor, static_cast<uint32_t>(distance));
  mov(rax, static_cast<uint64_t>(distance));
  add(cursor, rax);
}

int64_t StreamAssembler::displacement_of(size_t stream) const {
  return shifts_[stream] + cursor_step(stream, program_.column_iterator) * vector_in_turn_ * lanes_;
}

Xbyak::RegExp StreamAssembler::cursor(size_t op) { return cursor_of_stream(plan_.ops[op].stream); }
Xbyak::RegExp StreamAssembler::cursor_of_stream(size_t stream) {
  const auto displacement = static_cast<size_t>(displacement_of(stream));
  if (has_register(stream)) return cursor_registers_.at(stream) + displacement;
  mov(rax, cursor_in_memory(stream));
  return rax + displacement;
}

// The stride along the columns is 0 or 1.
Xbyak::RegExp StreamAssembler::first_element(size_t op) {
  if (!is_in_column_loop_ || column_stride(op) == 0) return cursor(op);
  const auto element_bytes = static_cast<int>(size_of(stream_of(op).type));
  return cursor(op) + rcx * element_bytes;
}

StreamAssembler::Elements StreamAssembler::narrow_elements(size_t op) {
  const int count = is_tail_ ? static_cast<int>(columns() % lanes_) : lanes_;
  return {.first = first_element(op), .type = stream_of(op).type, .count = count};
}

// The processor's own prefetcher stops at the end of each page.
void StreamAssembler::emit_prefetches() {
  for (size_t stream = 0; stream < program_.streams.size(); ++stream) {
    if (!plan_.is_long_run(program_.streams[stream], program_)) continue;
    const auto element_bytes = static_cast<int>(size_of(program_.streams[stream].type));
    for (int offset = 0; offset < plan_.abreast * lanes_ * element_bytes; offset += line_bytes)
      prefetcht0(ptr[cursor_of_stream(stream) + rcx * element_bytes + (prefetch_bytes + offset)]);
  }
}

// Values and stores.

void StreamAssembler::emit_value(size_t op) {
  using Code = MicroOp::Code;
  switch (plan_.ops[op].code) {
    case Code::load:
      return define(op, [&](const Vector& to) { emit_load(op, to); });
    case Code::position:
      return define(op, [&](const Vector& to) { emit_position(op, to); });
    case Code::random_in_even_lanes:
      return define(op, [&](const Vector& to) { emit_random(op, to, /*first_lane=*/0); });
    case Code::random_in_odd_lanes:
      return define(op, [&](const Vector& to) { emit_random(op, to, /*first_lane=*/1); });
    case Code::store:
      return define(op, [&](const Vector& to) { start_running_value(op, to); });
    default:
      return compute(op);
  }
}

void StreamAssembler::emit_load(size_t op, const Vector& to) {
  if (is_narrow(stream_of(op).type)) {
    if (column_stride(op) == 0) return broadcast_narrow(to, narrow_elements(op));
    return load_narrow(to, narrow_elements(op));
  }
  if (column_stride(op) == 0) return vbroadcastss(to, address(op));
  load(to, address(op), is_tail_);
}

// cursor + (lane + column) * stride, as floats.
void StreamAssembler::emit_position(size_t op, const Vector& to) {
  const int64_t stride = column_stride(op);
  lea(rax, ptr[cursor(op)]);
  broadcast_as_float(to, eax);
  if (stride == 0) return;

  std::vector<uint32_t> steps;
  for (int64_t lane = 0; lane < lanes_; ++lane)
    steps.push_back(std::bit_cast<uint32_t>(static_cast<float>(lane * stride)));
  vaddps(to, to, constant(steps));
  if (!is_in_column_loop_) return;

  broadcast_as_float(scratch(1), ecx);
  vfmadd231ps(to, scratch(1), constant(static_cast<float>(stride)));
}

void StreamAssembler::emit_random(size_t op, const Vector& to, int first_lane) {
  const size_t stream = plan_.ops[op].stream;
  // Outside the loop over columns, rcx is 0.
  imul(rax, rcx, static_cast<int>(column_stride(op)));
  if (has_register(stream)) {
    add(rax, cursor_registers_.at(stream));
  } else {
    add(rax, cursor_in_memory(stream));
  }
  add(rax, static_cast<uint32_t>(displacement_of(stream)));
  draw(to, first_lane, column_stride(op));
}

void StreamAssembler::broadcast_as_float(const Vector& to, const Xbyak::Reg32& integer) {
  const Xbyak::Xmm low = lowest_lane(scratch(0));
  vmovd(low, integer);
  vpbroadcastd(to, low);
  vcvtdq2ps(to, to);
}

void StreamAssembler::emit_store(size_t op) {
  const Vector value = in_register(plan_.ops[op].args[0], 1);
  if (plan_.reduces(op)) return add_to_running_value(op, value);
  write(op, value);
}

void StreamAssembler::start_running_value(size_t op, const Vector& to) {
  const double neutral = ir::accumulator_info(plan_.ops[op].accumulator).neutral;
  vmovups(to, constant(static_cast<float>(neutral)));
}

void StreamAssembler::add_to_running_value(size_t op, Vector value) {
  const ir::Accumulator accumulator = plan_.ops[op].accumulator;
  // All lanes will be joined into one element, so those past the end of the row must not count.
  if (is_tail_ && column_stride(op) == 0) value = neutral_past_tail(accumulator, value);
  define(op, [&](const Vector& /*home*/) { accumulate(accumulator, in_register(op, 2), value); });
}

void StreamAssembler::write_running_value(size_t op) {
  const ir::Accumulator accumulator = plan_.ops[op].accumulator;
  const Vector total = in_register(op, 2);
  if (column_stride(op) != 0) {
    vmovups(scratch(1), total);  // `write` needs scratch register 2.
    return write(op, scratch(1));
  }
  accumulate_lanes(accumulator, total);
  vbroadcastss(scratch(1), address(op));
  accumulate(accumulator, total, scratch(1));
  vmovss(address(op), lowest_lane(total));
}

void StreamAssembler::write(size_t op, const Vector& value) {
  const ir::Accumulator accumulator = plan_.ops[op].accumulator;
  if (is_narrow(stream_of(op).type)) return store_narrow(narrow_elements(op), value);
  if (accumulator == ir::Accumulator::set) {
    // A whole element, unlike a masked vector, can be passed straight on to the next load.
    if (columns() == 1) return vmovss(address(op), lowest_lane(value));
    return store(address(op), value, is_tail_);
  }
  load(scratch(2), address(op), is_tail_);
  accumulate(accumulator, scratch(2), value);
  store(address(op), scratch(2), is_tail_);
}

}  // namespace graft::cpu::x64
