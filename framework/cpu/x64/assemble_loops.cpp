// Writes the loops of a LoopPlan. StreamAssembler writes their loads and stores, and VectorAssembler the
// arithmetic.
//
//   rdi  the array of cursors      rcx  the column
//   rdx  the innermost count       rax  scratch
//   rsp  the frame                 r15  the first lane's address, if any stream goes lane by lane

#include "framework/cpu/x64/assemble_loops.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "framework/cpu/x64/stream_assembler.h"

namespace graft::cpu::x64 {
namespace {

// Unrolling saves a short loop's counting. The limits keep the code to 27 copies of a small body.
constexpr int64_t most_unrolled_rounds = 3;
constexpr size_t most_unrolled_loops = 3;
constexpr size_t most_unrolled_ops = 24;
// The shifts of all unrolled loops together must fit a 32-bit displacement.
constexpr int64_t too_long_unrolled_stride = int64_t{1} << 24;

class LoopAssembler : public StreamAssembler {
 public:
  LoopAssembler(const TileProgram& program, const LoopPlan& plan, int lanes)
      : StreamAssembler(program, plan, lanes) {
    emit_prologue();
    emit_level(0);
    emit_epilogue();
    finish();
  }

 private:
  // The function.

  void emit_prologue() {
    for (const Xbyak::Reg64& saved : callee_saved_) push(saved);
    mov(rbp, rsp);
    sub(rsp, static_cast<uint32_t>(frame_bytes()));
    and_(rsp, -static_cast<int>(widest_vector_bytes));

    load_cursors();
    xor_(ecx, ecx);
    set_tail(columns() % lanes_);
  }

  // A BadId is returned in rax and rdx.
  void emit_epilogue() {
    Xbyak::Label leave;
    or_(rax, -1);
    L(leave);
    vzeroupper();
    mov(rsp, rbp);
    for (auto saved = callee_saved_.rbegin(); saved != callee_saved_.rend(); ++saved) pop(*saved);
    ret();

    for (auto& [lookup, label] : bad_id_labels_) {
      L(label);
      movsxd(rdx, eax);
      mov(eax, static_cast<uint32_t>(lookup));
      jmp(leave);
    }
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
    begin_detours(level);
    emit_ops_and_loops(level);
    end_detours(level);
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
      emit_counted(level, qword[counter_in_frame(level)]);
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

  const std::array<Xbyak::Reg64, 6> callee_saved_{rbx, rbp, r12, r13, r14, r15};
};

}  // namespace

std::unique_ptr<Xbyak::CodeGenerator> assemble_loops(const TileProgram& program, const LoopPlan& plan,
                                                     int lanes) {
  return std::make_unique<LoopAssembler>(program, plan, lanes);
}

}  // namespace graft::cpu::x64
