#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "framework/cpu/x64/narrow_assembler.h"

namespace graft::cpu::x64 {

/// Writes the micro-ops that have a stream: loads, stores, positions and random numbers.
///
/// Each stream has a cursor, which a counted loop moves on after each round and back at its end. The loop
/// over columns moves no cursor: all streams add the column in rcx. A loop that is unrolled moves nothing at
/// run time, and only shifts the displacements that are written. Columns that are strided, or that each
/// follow an id, are moved lane by lane.
class StreamAssembler : public NarrowAssembler {
 protected:
  StreamAssembler(const TileProgram& program, const LoopPlan& plan, int lanes);

  int64_t columns() const { return plan_.space[program_.column_iterator]; }

  /// The frame holds the values that got no register, a spare vector, each loop's count, and each detour's
  /// distance.
  size_t frame_bytes() const { return number_offset(plan_.loops.size() + plan_.detours.size()); }
  Xbyak::RegExp counter_in_frame(size_t level) const { return rsp + number_offset(level); }

  /// From the array at rdi.
  void load_cursors();
  /// Both go this many steps along the iterator: one in the code that follows, and the other at run time.
  void shift(size_t iterator, int64_t count);
  void move_cursors(size_t iterator, int64_t count);
  /// With its shift. It may emit a load into rax, so it must be used at once.
  Xbyak::RegExp cursor_of_stream(size_t stream);
  void emit_prefetches();
  void begin_detours(size_t level);
  void end_detours(size_t level);

  /// Of any op. A reducing store's is its running value, which this starts.
  void emit_value(size_t op);
  void emit_store(size_t op);
  void write_running_value(size_t op);

  const TileProgram& program_;
  bool is_in_column_loop_ = false;
  bool is_tail_ = false;
  /// For each followed lookup, where its code goes with an id in eax that is outside the axis.
  std::map<size_t, Xbyak::Label> bad_id_labels_;

 private:
  const Stream& stream_of(size_t op) const { return program_.streams[plan_.ops[op].stream]; }
  int64_t column_stride(size_t op) const { return stream_of(op).strides[program_.column_iterator]; }
  bool has_register(size_t stream) const { return stream < cursors_in_registers_; }
  Xbyak::Address cursor_in_memory(size_t stream) const { return qword[rdi + stream * sizeof(intptr_t)]; }

  bool moves_along_columns(size_t op) const;
  int lanes_in_use() const { return is_tail_ ? static_cast<int>(columns() % lanes_) : lanes_; }

  size_t spare_vector_offset() const {
    return static_cast<size_t>(plan_.stack_vectors) * widest_vector_bytes;
  }
  size_t number_offset(size_t which) const;
  Xbyak::Address distance_of_detour(size_t detour) const;

  int64_t cursor_step(size_t stream, size_t iterator) const;
  void add_distance(const Xbyak::Operand& cursor, int64_t distance);
  int64_t displacement_of(size_t stream) const;
  Xbyak::RegExp cursor(size_t op);
  Xbyak::RegExp first_element(size_t op);
  Xbyak::Address address(size_t op) { return ptr[first_element(op)]; }
  Elements narrow_elements(size_t op);

  void add_cursor(const Xbyak::Reg64& to, size_t stream);
  void move_cursor_by_rax(size_t stream);
  Xbyak::RegExp first_id(size_t ids);
  void load_id(size_t number, int lane);
  Xbyak::RegExp in_column(size_t stream, const Xbyak::Reg64& spare);
  Xbyak::Address lane_address(size_t stream, const Xbyak::RegExp& first, int lane);

  void emit_load(size_t op, const Vector& to);
  void read_lanes(size_t op, const Vector& to);
  void emit_position(size_t op, const Vector& to);
  void emit_random(size_t op, const Vector& to, int first_lane);
  void broadcast_as_float(const Vector& to, const Xbyak::Reg32& integer);
  void start_running_value(size_t op, const Vector& to);
  void add_to_running_value(size_t op, Vector value);
  void write(size_t op, const Vector& value);
  void write_lanes(size_t op, const Vector& value);
  void join(size_t op, const Vector& held, const Vector& value);

  // Of the first streams. The other cursors stay in memory.
  const std::array<Xbyak::Reg64, 10> cursor_registers_{rsi, r8, r9, r10, r11, rbx, r12, r13, r14, r15};
  size_t cursors_in_registers_ = cursor_registers_.size();
  // What the code being written adds to each cursor.
  std::vector<int64_t> shifts_;
};

}  // namespace graft::cpu::x64
