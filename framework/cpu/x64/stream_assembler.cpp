#include "framework/cpu/x64/stream_assembler.h"

#include <bit>
#include <optional>
#include <utility>

#include "framework/cpu/x64/followed_lookups.h"

namespace graft::cpu::x64 {
namespace {

constexpr int line_bytes = 64;
// About what a core reads in the time that memory takes to answer.
constexpr int prefetch_bytes = 2048;

Xbyak::Xmm lowest_lane(const Xbyak::Xmm& whole) { return Xbyak::Xmm(whole.getIdx()); }

}  // namespace

StreamAssembler::StreamAssembler(const TileProgram& program, const LoopPlan& plan, int lanes)
    : NarrowAssembler(plan, lanes), program_(program), shifts_(program.streams.size()) {
  if (moves_single_lanes(program)) --cursors_in_registers_;
}

size_t StreamAssembler::number_offset(size_t which) const {
  return spare_vector_offset() + widest_vector_bytes + which * sizeof(int64_t);
}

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
  return {.first = first_element(op), .type = stream_of(op).type, .count = lanes_in_use()};
}

// The processor's own prefetcher stops at the end of each page.
void StreamAssembler::emit_prefetches() {
  for (size_t stream = 0; stream < program_.streams.size(); ++stream) {
    if (!plan_.is_long_run(stream, program_)) continue;
    const auto element_bytes = static_cast<int>(size_of(program_.streams[stream].type));
    for (int offset = 0; offset < plan_.abreast * lanes_ * element_bytes; offset += line_bytes)
      prefetcht0(ptr[cursor_of_stream(stream) + rcx * element_bytes + (prefetch_bytes + offset)]);
  }
}

// Lookups and single lanes.

bool StreamAssembler::moves_along_columns(size_t op) const {
  return moves_along(plan_.ops[op].stream, program_.column_iterator, program_);
}

void StreamAssembler::add_cursor(const Xbyak::Reg64& to, size_t stream) {
  if (has_register(stream)) return add(to, cursor_registers_.at(stream));
  add(to, cursor_in_memory(stream));
}

// The stream's element in the first lane, for any stride. It may be worked out in the spare register.
Xbyak::RegExp StreamAssembler::in_column(size_t stream, const Xbyak::Reg64& spare) {
  const int64_t step = is_in_column_loop_ ? cursor_step(stream, program_.column_iterator) : 0;
  if (has_register(stream) && step == 0) return cursor_of_stream(stream);
  imul(spare, rcx, static_cast<int>(step));
  add_cursor(spare, stream);
  return spare + static_cast<size_t>(displacement_of(stream));
}

// It may be worked out in rax.
Xbyak::RegExp StreamAssembler::first_id(size_t ids) {
  constexpr int id_bytes = sizeof(int32_t);
  if (cursor_step(ids, program_.column_iterator) != id_bytes) return in_column(ids, rax);
  return cursor_of_stream(ids) + rcx * id_bytes;  // Outside the loop over columns, rcx is 0.
}

// Into rax.
void StreamAssembler::load_id(size_t number, int lane) {
  const FollowedLookup& lookup = program_.followed[number];
  const int64_t step = cursor_step(lookup.ids, program_.column_iterator);
  mov(eax, dword[first_id(lookup.ids) + static_cast<size_t>(lane * step)]);
  cmp(eax, static_cast<uint32_t>(lookup.extent));
  jae(bad_id_labels_[number]);  // Without its sign, a negative id is too large as well.
}

Xbyak::Address StreamAssembler::lane_address(size_t stream, const Xbyak::RegExp& first, int lane) {
  const Xbyak::RegExp at_id_0 =
      first + static_cast<size_t>(lane * cursor_step(stream, program_.column_iterator));
  const std::optional<size_t> lookup = lookup_of_columns(stream, program_);
  if (!lookup) return dword[at_id_0];
  load_id(*lookup, lane);
  const int64_t stride = program_.followed[*lookup].stride;
  if (stride != 1) imul(rax, rax, static_cast<int>(stride));
  return dword[at_id_0 + rax * sizeof(float)];
}

Xbyak::Address StreamAssembler::distance_of_detour(size_t detour) const {
  return qword[rsp + number_offset(plan_.loops.size() + detour)];
}

void StreamAssembler::begin_detours(size_t level) {
  for (size_t detour = 0; detour < plan_.detours.size(); ++detour) {
    if (plan_.detours[detour].level != level) continue;
    const FollowedLookup& lookup = program_.followed[plan_.detours[detour].lookup];
    load_id(plan_.detours[detour].lookup, 0);
    imul(rax, rax, static_cast<int>(lookup.stride * size_of(program_.streams[lookup.table].type)));
    mov(distance_of_detour(detour), rax);
    move_cursor_by_rax(lookup.table);
  }
}

void StreamAssembler::end_detours(size_t level) {
  for (size_t detour = 0; detour < plan_.detours.size(); ++detour) {
    if (plan_.detours[detour].level != level) continue;
    mov(rax, distance_of_detour(detour));
    neg(rax);
    move_cursor_by_rax(program_.followed[plan_.detours[detour].lookup].table);
  }
}

void StreamAssembler::move_cursor_by_rax(size_t stream) {
  if (has_register(stream)) return add(cursor_registers_.at(stream), rax);
  add(cursor_in_memory(stream), rax);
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
  if (goes_lane_by_lane(plan_.ops[op].stream, program_)) return read_lanes(op, to);
  if (is_narrow(stream_of(op).type)) {
    if (column_stride(op) == 0) return broadcast_narrow(to, narrow_elements(op));
    return load_narrow(to, narrow_elements(op));
  }
  if (column_stride(op) == 0) return vbroadcastss(to, address(op));
  load(to, address(op), is_tail_);
}

void StreamAssembler::read_lanes(size_t op, const Vector& to) {
  const size_t stream = plan_.ops[op].stream;
  const Xbyak::RegExp first = in_column(stream, r15);
  const std::optional<size_t> lookup = lookup_of_columns(stream, program_);
  if (column_stride(op) == -1 && !is_tail_ && !lookup)
    return load_reversed(to, ptr[first - static_cast<size_t>(lanes_ - 1) * sizeof(float)]);

  // Ids that lie close together, as those that enlarge an image do, need only one load and a shuffle.
  Xbyak::Label done;
  if (lookup && !is_tail_ && column_stride(op) == 0) {
    const FollowedLookup& axis = program_.followed[*lookup];
    const bool has_vector_of_ids = program_.streams[axis.ids].strides[program_.column_iterator] == 1;
    if (has_vector_of_ids && axis.stride == 1 && axis.extent >= lanes_) {
      Xbyak::Label apart;
      load_nearby(to, first, axis.extent, first_id(axis.ids), apart);
      jmp(done);
      L(apart);
    }
  }
  load_lanes(to, lanes_in_use(), [&](int lane) { return lane_address(stream, first, lane); });
  L(done);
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
  add_cursor(rax, stream);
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
  if (is_tail_ && !moves_along_columns(op)) value = neutral_past_tail(accumulator, value);
  define(op, [&](const Vector& /*home*/) { accumulate(accumulator, in_register(op, 2), value); });
}

void StreamAssembler::write_running_value(size_t op) {
  const ir::Accumulator accumulator = plan_.ops[op].accumulator;
  const Vector total = in_register(op, 2);
  if (moves_along_columns(op)) {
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
  if (goes_lane_by_lane(plan_.ops[op].stream, program_)) return write_lanes(op, value);
  if (is_narrow(stream_of(op).type)) return store_narrow(narrow_elements(op), value);
  if (accumulator == ir::Accumulator::set) {
    // A whole element, unlike a masked vector, can be passed straight on to the next load.
    if (columns() == 1) return vmovss(address(op), lowest_lane(value));
    return store(address(op), value, is_tail_);
  }
  load(scratch(2), address(op), is_tail_);
  join(op, scratch(2), value);
  store(address(op), scratch(2), is_tail_);
}

// In order, as several lanes may follow the same id.
void StreamAssembler::write_lanes(size_t op, const Vector& value) {
  const size_t stream = plan_.ops[op].stream;
  const Xbyak::RegExp lanes = rsp + spare_vector_offset();
  const Xbyak::Xmm own = lowest_lane(scratch(1));
  const Xbyak::Xmm held = lowest_lane(scratch(2));
  const bool sets = plan_.ops[op].accumulator == ir::Accumulator::set;
  vmovups(ptr[lanes], value);
  const Xbyak::RegExp first = in_column(stream, r15);
  for (int lane = 0; lane < lanes_in_use(); ++lane) {
    const Xbyak::Address element = lane_address(stream, first, lane);
    vmovss(own, dword[lanes + static_cast<size_t>(lane) * sizeof(float)]);
    if (!sets) {
      vmovss(held, element);
      join(op, scratch(2), scratch(1));
    }
    vmovss(element, sets ? own : held);
  }
}

// Of integers, machine code accumulates only the maximum.
void StreamAssembler::join(size_t op, const Vector& held, const Vector& value) {
  if (holds_integers(stream_of(op).type)) return vpmaxsd(held, held, value);
  accumulate(plan_.ops[op].accumulator, held, value);
}

}  // namespace graft::cpu::x64
