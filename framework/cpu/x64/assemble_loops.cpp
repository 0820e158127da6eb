#include "framework/cpu/x64/assemble_loops.h"

#include <algorithm>
#include <bit>

#include "framework/cpu/lanes.h"

namespace graft::cpu::x64 {
namespace {

using Code = MicroOp::Code;

// rdi has the cursors, rcx the column's byte offset, rdx the innermost count, and rax is scratch.
class LoopAssembler : public VectorAssembler {
 public:
  LoopAssembler(const TileProgram& program, const LoopPlan& plan, int lanes)
      : VectorAssembler(plan, lanes), program_(program), shifts_(program.streams.size()) {
    const std::array saved{rbx, rbp, r12, r13, r14, r15};
    for (const Xbyak::Reg64& each : saved) push(each);
    mov(rbp, rsp);
    sub(rsp, static_cast<uint32_t>(counter_offset(plan.loops.size())));
    and_(rsp, -64);
    for (size_t i = 0; i < std::min(cursors_.size(), shifts_.size()); ++i)
      mov(cursors_.at(i), ptr[rdi + 8 * i]);
    xor_(ecx, ecx);
    set_tail(plan.space[program.column_iterator] % lanes);
    emit_level(0);
    vzeroupper();
    mov(rsp, rbp);
    std::for_each(saved.rbegin(), saved.rend(), [&](const Xbyak::Reg64& each) { pop(each); });
    ret();
    finish();
  }

 private:
  size_t counter_offset(size_t depth) const {
    return static_cast<size_t>(plan_.stack_vectors) * 64 + 8 * depth;
  }
  const Stream& stream_of(size_t op) const { return program_.streams[plan_.ops[op].stream]; }
  int64_t column_stride(size_t op) const { return stream_of(op).strides[program_.column_iterator]; }
  int64_t step(size_t stream, size_t iterator) const {
    return program_.streams[stream].strides[iterator] *
           (program_.streams[stream].indices.empty() ? lane_bytes : 1);
  }

  void emit_level(size_t level) {
    const bool is_innermost = level == plan_.loops.size();
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      const bool is_store = plan_.ops[op].code == Code::store;
      if (is_store && is_innermost) {
        plan_.reduces(op) ? add_to_running_value(op) : write(op, in_register(plan_.ops[op].args[0], 1));
      } else if (plan_.levels[op] == level) {
        evaluate(op);
      }
    }
    if (is_innermost) return;
    plan_.loops[level] == program_.column_iterator ? emit_columns(level) : emit_loop(level);
    for (size_t op = 0; op < plan_.ops.size(); ++op) {
      if (plan_.reduces(op) && plan_.levels[op] == level) write_running_value(op);
    }
  }

  // Short inner loops are written out, which only shifts the addresses.
  bool unrolls(size_t level, int64_t count) const {
    const auto is_near = [&](const Stream& stream) {
      return std::abs(stream.strides[plan_.loops[level]]) < 1 << 24;
    };
    return count <= 1 || (count <= 3 && plan_.loops.size() - level <= 3 && plan_.ops.size() <= 24 &&
                          std::ranges::all_of(program_.streams, is_near));
  }

  void shift(size_t iterator, int64_t count) {
    for (size_t i = 0; i < shifts_.size(); ++i) shifts_[i] += step(i, iterator) * count;
  }

  void move_cursors(size_t iterator, int64_t count) {
    for (size_t i = 0; i < shifts_.size(); ++i) {
      const int64_t distance = step(i, iterator) * count;
      const auto add_to = [&](const Xbyak::Operand& cursor) {
        if (distance == static_cast<int32_t>(distance)) return add(cursor, static_cast<uint32_t>(distance));
        mov(rax, static_cast<uint64_t>(distance));
        add(cursor, rax);
      };
      if (distance != 0) i < cursors_.size() ? add_to(cursors_.at(i)) : add_to(qword[rdi + 8 * i]);
    }
  }

  void emit_loop(size_t level) {
    const size_t iterator = plan_.loops[level];
    const int64_t count = plan_.space[iterator];
    if (unrolls(level, count)) {
      for (int64_t i = 0; i < count; ++i, shift(iterator, 1)) emit_level(level + 1);
      return shift(iterator, -count);
    }
    bool is_last_counted = true;
    for (size_t inner = level + 1; inner < plan_.loops.size(); ++inner) {
      const size_t other = plan_.loops[inner];
      is_last_counted &= other == program_.column_iterator || unrolls(inner, plan_.space[other]);
    }
    const auto count_down = [&](const Xbyak::Operand& counter) {
      mov(rax, static_cast<uint64_t>(count));
      mov(counter, rax);
      Xbyak::Label top;
      L(top);
      emit_level(level + 1);
      move_cursors(iterator, 1);
      dec(counter);
      jnz(top);
    };
    is_last_counted ? count_down(rdx) : count_down(qword[rsp + counter_offset(level)]);
    if (level > 0) move_cursors(iterator, -count);
  }

  void emit_columns(size_t level) {
    const size_t columns = program_.column_iterator;
    const int64_t vectors = plan_.space[columns] / lanes_;
    if (unrolls(level, vectors)) {
      for (int64_t i = 0; i < vectors; ++i, shift(columns, lanes_)) emit_level(level + 1);
    } else {
      Xbyak::Label top;
      L(top);
      has_column_offset_ = true;
      emit_level(level + 1);
      has_column_offset_ = false;
      add(rcx, static_cast<uint32_t>(lanes_ * lane_bytes));
      cmp(rcx, static_cast<uint32_t>(vectors * lanes_ * lane_bytes));
      jne(top);
      xor_(ecx, ecx);
      shift(columns, vectors * lanes_);
    }
    is_tail_ = true;
    if (plan_.space[columns] % lanes_ != 0) emit_level(level + 1);
    is_tail_ = false;
    shift(columns, -vectors * lanes_);
  }

  Xbyak::RegExp cursor(size_t op) {
    const size_t stream = plan_.ops[op].stream;
    if (stream >= cursors_.size()) mov(rax, ptr[rdi + 8 * stream]);
    return (stream < cursors_.size() ? cursors_.at(stream) : rax) + static_cast<size_t>(shifts_[stream]);
  }
  Xbyak::Address address(size_t op) {
    return has_column_offset_ && column_stride(op) == 1 ? ptr[cursor(op) + rcx] : ptr[cursor(op)];
  }

  void evaluate(size_t op) {
    const MicroOp& micro = plan_.ops[op];
    if (micro.code != Code::load && micro.code != Code::position && micro.code != Code::store)
      return compute(op);
    define(op, [&](const Vector& to) {
      if (micro.code == Code::position) return count(op, to);
      if (micro.code == Code::store)
        return vmovups(to, constant(static_cast<float>(ir::accumulator_info(micro.accumulator).neutral)));
      column_stride(op) == 0 ? vbroadcastss(to, address(op)) : load(to, address(op), is_tail_);
    });
  }

  void count(size_t op, const Vector& to) {
    const Xbyak::Xmm low(scratch(0).getIdx());
    const auto broadcast = [&](const Vector& into, const Xbyak::Reg32& number) {
      vmovd(low, number);
      vpbroadcastd(into, low);
      vcvtdq2ps(into, into);
    };
    lea(rax, ptr[cursor(op)]);
    broadcast(to, eax);
    if (column_stride(op) == 0) return;
    std::vector<uint32_t> steps(static_cast<size_t>(lanes_));
    for (size_t lane = 0; lane < steps.size(); ++lane)
      steps[lane] =
          std::bit_cast<uint32_t>(static_cast<float>(static_cast<int64_t>(lane) * column_stride(op)));
    vaddps(to, to, constant(steps));
    if (!has_column_offset_) return;
    broadcast(scratch(1), ecx);
    vfmadd231ps(to, scratch(1), constant(static_cast<float>(column_stride(op)) / lane_bytes));
  }

  void add_to_running_value(size_t op) {
    const ir::Accumulator accumulator = plan_.ops[op].accumulator;
    Vector value = in_register(plan_.ops[op].args[0], 1);
    if (is_tail_ && column_stride(op) == 0) value = neutral_past_tail(accumulator, value);
    define(op, [&](const Vector& /*home*/) { accumulate(accumulator, in_register(op, 2), value); });
  }

  void write_running_value(size_t op) {
    const Vector total = in_register(op, 2);
    if (column_stride(op) != 0) {
      vmovups(scratch(1), total);
      return write(op, scratch(1));
    }
    accumulate_lanes(plan_.ops[op].accumulator, total);
    vbroadcastss(scratch(1), address(op));
    accumulate(plan_.ops[op].accumulator, total, scratch(1));
    vmovss(address(op), Xbyak::Xmm(total.getIdx()));
  }

  void write(size_t op, const Vector& value) {
    const ir::Accumulator accumulator = plan_.ops[op].accumulator;
    if (accumulator == ir::Accumulator::set) {
      // A whole element, unlike a masked vector, can be passed straight on to the next load.
      if (plan_.space[program_.column_iterator] == 1) return vmovss(address(op), Xbyak::Xmm(value.getIdx()));
      return store(address(op), value, is_tail_);
    }
    load(scratch(2), address(op), is_tail_);
    accumulate(accumulator, scratch(2), value);
    store(address(op), scratch(2), is_tail_);
  }

  const TileProgram& program_;
  const std::array<Xbyak::Reg64, 10> cursors_{rsi, r8,  r9,  r10, r11,
                                              rbx, r12, r13, r14, r15};  // The rest stay in memory.
  std::vector<int64_t> shifts_;  // What the code being written adds to each cursor.
  bool has_column_offset_ = false;
  bool is_tail_ = false;
};

}  // namespace

std::unique_ptr<Xbyak::CodeGenerator> assemble_loops(const TileProgram& program, const LoopPlan& plan,
                                                     int lanes) {
  return std::make_unique<LoopAssembler>(program, plan, lanes);
}

}  // namespace graft::cpu::x64
