// Writes the loops of a LoopPlan, with their loads and stores. VectorAssembler writes the arithmetic inside
// them.
//
// Each stream has a cursor, which a counted loop moves on after each round and back at its end. The loop over
// columns moves no cursor: all streams add the column in rcx. A loop that is unrolled moves nothing at run
// time, and only shifts the displacements that are written.
//
//   rdi  the array of cursors      rcx  the column
//   rdx  the innermost count       rax  scratch
//   rsp  the values that got no register, and then the other loops' counts

#include "framework/cpu/x64/assemble_loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <utility>
#include <vector>

namespace graft::cpu::x64 {
namespace {

// Unrolling saves a short loop's counting. The limits keep the code to 27 copies of a small body.
constexpr int64_t most_unrolled_rounds = 3;
constexpr size_t most_unrolled_loops = 3;
constexpr size_t most_unrolled_ops = 24;
// The shifts of all unrolled loops together must fit a 32-bit displacement.
constexpr int64_t too_long_unrolled_stride = int64_t{1} << 24;
constexpr int line_bytes = 64;
// About what a core reads in the time that memory takes to answer.
constexpr int prefetch_bytes = 2048;

class LoopAssembler : public VectorAssembler {
 public:
  LoopAssembler(const TileProgram& program, const LoopPlan& plan, int lanes)
      : VectorAssembler(plan, lanes), program_(program), shifts_(program.streams.size()) {
    emit_prologue();
    emit_level(0);
    emit_epilogue();
    finish();
  }

 private:
  using Code = MicroOp::Code;

  // The function.

  void emit_prologue() {
    for (const Xbyak::Reg64& saved : callee_saved_) push(saved);
    mov(rbp, rsp);
    const size_t frame_bytes = counter_offset(plan_.loops.size());
    sub(rsp, static_cast<uint32_t>(frame_bytes));
    and_(rsp, -static_cast<int>(widest_vector_bytes));

    for (size_t stream = 0; stream < program_.streams.size() && has_register(stream); ++stream)
      mov(cursor_registers_.at(stream), cursor_in_memory(stream));
    xor_(ecx, ecx);
    set_tail(columns() % lanes_);
  }

  void emit_epilogue() {
    vzeroupper();
    mov(rsp, rbp);
    for (auto saved = callee_saved_.rbegin(); saved != callee_saved_.rend(); ++saved) pop(*saved);
    ret();
  }

  size_t counter_offset(size_t level) const {
    const size_t values_bytes = static_cast<size_t>(plan_.stack_vectors) * widest_vector_bytes;
    return values_bytes + level * sizeof(int64_t);
  }

  // Loops.

  // A level leaves every cursor as it found it, so padding can jump over it.
  void emit_level(size_t level) {
    Xbyak::Label past_level;
    for (const LoopPlan::Guard& guard : plan_.guards) {
      if (guard.level != level) continue;
      lea(rax, ptr[cursor_of_stream(guard.stream)]);
      cmp(rax, static_cast<uint32_t>(guard.extent));
      jae(past_level, T_NEAR);  // Without its sign, a negative position is too large as well.
    }
    emit_ops_and_loops(level);
    L(past_level);
  }

  // The ops that have this many loops around them, and all loops further in.
  void emit_ops_and_loops(size_t level) {
    for (size_t op = 0; op < plan_.ops.size(); ++op) emit_if_at(level, op);
    if (level == plan_.loops.size()) return;

    if (plan_.loops[level] == program_.column_iterator) {
      emit_column_loop(level);
    } else {
      emit_loop(level);
    }
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      if (plan_.reduces(op) && plan_.levels[op] == level) write_running_value(op);
    }
  }

  void emit_if_at(size_t level, size_t op) {
    const bool is_innermost = level == plan_.loops.size();
    if (is_innermost && plan_.is_store(op)) {
      emit_store(op);
    } else if (plan_.levels[op] == level) {
      emit_value(op);
    }
  }

  bool unrolls(size_t level, int64_t rounds) const {
    if (rounds <= 1) return true;
    const size_t loops_from_here = plan_.loops.size() - level;
    if (rounds > most_unrolled_rounds || loops_from_here > most_unrolled_loops) return false;
    if (plan_.ops.size() > most_unrolled_ops) return false;
    const auto is_near = [&](const Stream& stream) {
      return std::abs(stream.strides[plan_.loops[level]]) < too_long_unrolled_stride;
    };
    return std::ranges::all_of(program_.streams, is_near);
  }

  bool has_counted_loop_inside(size_t level) const {
    for (size_t inner = level + 1; inner < plan_.loops.size(); ++inner) {
      const size_t iterator = plan_.loops[inner];
      if (iterator != program_.column_iterator && !unrolls(inner, plan_.space[iterator])) return true;
    }
    return false;
  }

  void emit_loop(size_t level) {
    const size_t iterator = plan_.loops[level];
    const int64_t rounds = plan_.space[iterator];
    if (unrolls(level, rounds)) {
      emit_unrolled(level, rounds, 1);
      shift(iterator, -rounds);
      return;
    }
    if (has_counted_loop_inside(level)) {
      emit_counted(level, qword[rsp + counter_offset(level)]);
    } else {
      emit_counted(level, rdx);
    }
    // Nothing uses the cursors after the outermost loop.
    if (level > 0) move_cursors(iterator, -rounds);
  }

  // Leaves the cursors shifted past the last round.
  void emit_unrolled(size_t level, int64_t rounds, int64_t step) {
    for (int64_t round = 0; round < rounds; ++round) {
      emit_level(level + 1);
      shift(plan_.loops[level], step);
    }
  }

  void emit_counted(size_t level, const Xbyak::Operand& counter) {
    const size_t iterator = plan_.loops[level];
    mov(rax, static_cast<uint64_t>(plan_.space[iterator]));
    mov(counter, rax);
    Xbyak::Label top;
    L(top);
    emit_level(level + 1);
    move_cursors(iterator, 1);
    dec(counter);
    jnz(top);
  }

  // Whole vectors, and then a masked one for the tail.
  void emit_column_loop(size_t level) {
    const int64_t vectors = columns() / lanes_;
    const int64_t columns_in_vectors = vectors * lanes_;
    const int64_t vectors_in_loop = unrolls(level, vectors) ? 0 : vectors - vectors % plan_.abreast;
    if (vectors_in_loop > 0) emit_vectors(level, vectors_in_loop);
    emit_unrolled(level, vectors - vectors_in_loop, lanes_);
    if (columns_in_vectors < columns()) {
      is_tail_ = true;
      emit_level(level + 1);
      is_tail_ = false;
    }
    shift(program_.column_iterator, -columns_in_vectors);
  }

  // Leaves the cursors shifted past the last vector.
  void emit_vectors(size_t level, int64_t vectors) {
    Xbyak::Label top;
    L(top);
    is_in_column_loop_ = true;
    emit_prefetches();
    if (plan_.abreast > 1) {
      emit_inner_ops_abreast();
    } else {
      emit_level(level + 1);
    }
    is_in_column_loop_ = false;
    add(rcx, static_cast<uint32_t>(plan_.abreast * lanes_));
    cmp(rcx, static_cast<uint32_t>(vectors * lanes_));
    jne(top);
    xor_(ecx, ecx);
    shift(program_.column_iterator, vectors * lanes_);
  }

  void emit_inner_ops_abreast() {
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      for (vector_in_turn_ = 0; vector_in_turn_ < plan_.abreast; ++vector_in_turn_)
        emit_if_at(plan_.loops.size(), op);
    }
    vector_in_turn_ = 0;
  }

  // The processor's own prefetcher stops at the end of each page.
  void emit_prefetches() {
    for (size_t stream = 0; stream < program_.streams.size(); ++stream) {
      if (!plan_.is_long_run(program_.streams[stream], program_)) continue;
      const auto element_bytes = static_cast<int>(size_of(program_.streams[stream].type));
      for (int offset = 0; offset < plan_.abreast * lanes_ * element_bytes; offset += line_bytes)
        prefetcht0(ptr[cursor_of_stream(stream) + rcx * element_bytes + (prefetch_bytes + offset)]);
    }
  }

  // Cursors.

  int64_t columns() const { return plan_.space[program_.column_iterator]; }
  const Stream& stream_of(size_t op) const { return program_.streams[plan_.ops[op].stream]; }
  int64_t column_stride(size_t op) const { return stream_of(op).strides[program_.column_iterator]; }

  bool has_register(size_t stream) const { return stream < cursor_registers_.size(); }
  Xbyak::Address cursor_in_memory(size_t stream) const { return qword[rdi + stream * sizeof(intptr_t)]; }

  // How far a cursor moves when the iterator grows by 1: in bytes or, for a position, in its value.
  int64_t cursor_step(size_t stream, size_t iterator) const {
    const Stream& moved = program_.streams[stream];
    const bool is_position = !moved.indices.empty();
    return moved.strides[iterator] * (is_position ? 1 : size_of(moved.type));
  }

  void shift(size_t iterator, int64_t count) {
    for (size_t stream = 0; stream < shifts_.size(); ++stream)
      shifts_[stream] += cursor_step(stream, iterator) * count;
  }

  void move_cursors(size_t iterator, int64_t count) {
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

  void add_distance(const Xbyak::Operand& cursor, int64_t distance) {
    if (std::in_range<int32_t>(distance)) return add(cursor, static_cast<uint32_t>(distance));
    mov(rax, static_cast<uint64_t>(distance));
    add(cursor, rax);
  }

  int64_t displacement_of(size_t stream) const {
    return shifts_[stream] + cursor_step(stream, program_.column_iterator) * vector_in_turn_ * lanes_;
  }

  // With its shift. It may emit a load into rax, so it must be used at once.
  Xbyak::RegExp cursor(size_t op) { return cursor_of_stream(plan_.ops[op].stream); }
  Xbyak::RegExp cursor_of_stream(size_t stream) {
    const auto displacement = static_cast<size_t>(displacement_of(stream));
    if (has_register(stream)) return cursor_registers_.at(stream) + displacement;
    mov(rax, cursor_in_memory(stream));
    return rax + displacement;
  }

  // The stride along the columns is 0 or 1.
  Xbyak::Address address(size_t op) {
    if (!is_in_column_loop_ || column_stride(op) == 0) return ptr[cursor(op)];
    const auto element_bytes = static_cast<int>(size_of(stream_of(op).type));
    return ptr[cursor(op) + rcx * element_bytes];
  }

  // Values and stores.

  void emit_value(size_t op) {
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

  void emit_load(size_t op, const Vector& to) {
    if (column_stride(op) == 0) return vbroadcastss(to, address(op));
    load(to, address(op), is_tail_);
  }

  // cursor + (lane + column) * stride, as floats.
  void emit_position(size_t op, const Vector& to) {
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

  void emit_random(size_t op, const Vector& to, int first_lane) {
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

  void broadcast_as_float(const Vector& to, const Xbyak::Reg32& integer) {
    const Xbyak::Xmm low = first_lane(scratch(0));
    vmovd(low, integer);
    vpbroadcastd(to, low);
    vcvtdq2ps(to, to);
  }

  static Xbyak::Xmm first_lane(const Vector& whole) { return Xbyak::Xmm(whole.getIdx()); }

  void emit_store(size_t op) {
    const Vector value = in_register(plan_.ops[op].args[0], 1);
    if (plan_.reduces(op)) return add_to_running_value(op, value);
    write(op, value);
  }

  void start_running_value(size_t op, const Vector& to) {
    const double neutral = ir::accumulator_info(plan_.ops[op].accumulator).neutral;
    vmovups(to, constant(static_cast<float>(neutral)));
  }

  void add_to_running_value(size_t op, Vector value) {
    const ir::Accumulator accumulator = plan_.ops[op].accumulator;
    // All lanes will be joined into one element, so those past the end of the row must not count.
    if (is_tail_ && column_stride(op) == 0) value = neutral_past_tail(accumulator, value);
    define(op, [&](const Vector& /*home*/) { accumulate(accumulator, in_register(op, 2), value); });
  }

  void write_running_value(size_t op) {
    const ir::Accumulator accumulator = plan_.ops[op].accumulator;
    const Vector total = in_register(op, 2);
    if (column_stride(op) != 0) {
      vmovups(scratch(1), total);  // `write` needs scratch register 2.
      return write(op, scratch(1));
    }
    accumulate_lanes(accumulator, total);
    vbroadcastss(scratch(1), address(op));
    accumulate(accumulator, total, scratch(1));
    vmovss(address(op), first_lane(total));
  }

  void write(size_t op, const Vector& value) {
    const ir::Accumulator accumulator = plan_.ops[op].accumulator;
    if (accumulator == ir::Accumulator::set) {
      // A whole element, unlike a masked vector, can be passed straight on to the next load.
      if (columns() == 1) return vmovss(address(op), first_lane(value));
      return store(address(op), value, is_tail_);
    }
    load(scratch(2), address(op), is_tail_);
    accumulate(accumulator, scratch(2), value);
    store(address(op), scratch(2), is_tail_);
  }

  const TileProgram& program_;
  const std::array<Xbyak::Reg64, 6> callee_saved_{rbx, rbp, r12, r13, r14, r15};
  // Of the first streams. The other cursors stay in memory.
  const std::array<Xbyak::Reg64, 10> cursor_registers_{rsi, r8, r9, r10, r11, rbx, r12, r13, r14, r15};
  // What the code being written adds to each cursor.
  std::vector<int64_t> shifts_;
  bool is_in_column_loop_ = false;
  bool is_tail_ = false;
};

}  // namespace

std::unique_ptr<Xbyak::CodeGenerator> assemble_loops(const TileProgram& program, const LoopPlan& plan,
                                                     int lanes) {
  return std::make_unique<LoopAssembler>(program, plan, lanes);
}

}  // namespace graft::cpu::x64
