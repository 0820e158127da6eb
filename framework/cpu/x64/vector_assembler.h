#pragma once

#include <functional>
#include <map>
#include <vector>

#include <xbyak/xbyak.h>

#include "framework/cpu/x64/loop_plan.h"

namespace graft::cpu::x64 {

/// Writes micro-ops as AVX-512 or AVX2 instructions, by the number of lanes. AVX-512 keeps the mask of a
/// row's tail in k1 and a comparison's result in k2. AVX2 keeps them in `tail_mask()` and in scratch register
/// 0.
class VectorAssembler : public Xbyak::CodeGenerator {
 public:
  using Vector = Xbyak::Xmm;
  using Home = LoopPlan::Home;

  /// How many registers a schedule may give to values.
  static int free_registers(int lanes) {
    const int registers = lanes == avx512_lanes ? 32 : 16;
    return registers - reserved;
  }

 protected:
  /// Constants, and values on the stack, are aligned to this.
  static constexpr size_t widest_vector_bytes = 64;

  VectorAssembler(const LoopPlan& plan, int lanes);

  /// Prepares the mask for the last, partial vector of a row.
  void set_tail(int64_t count);
  /// Emits the constants. Nothing can follow.
  void finish();

  void compute(size_t op);
  /// Calls `emit(register)` to make the op's value, and sees that it gets home.
  void define(size_t op, const std::function<void(const Vector&)>& emit);
  /// The register that holds the value: its own, or this scratch register.
  Vector in_register(size_t op, int scratch_number);

  void load(const Vector& to, const Xbyak::Address& from, bool is_tail);
  /// It needs scratch register 0.
  void store(const Xbyak::Address& to, const Vector& from, bool is_tail);
  /// The last lane gets the element at the address. It needs scratch register 0.
  void load_reversed(const Vector& to, const Xbyak::Address& from);
  /// Fills the first lanes, and clears the others. `address_of(lane)` may emit code. It needs scratch
  /// register 0.
  void load_lanes(const Vector& to, int count, const std::function<Xbyak::Address(int)>& address_of);
  /// If all the ids are within one vector's length from the first, and on an axis of this extent, it loads
  /// the elements that they name. If not, it jumps. It needs rax, and scratch registers 0 and 1.
  void load_nearby(const Vector& to, const Xbyak::RegExp& axis, int64_t extent, const Xbyak::RegExp& ids,
                   const Xbyak::Label& if_apart);
  /// `total` takes in `value`. Neither may be scratch register 0.
  void accumulate(ir::Accumulator accumulator, const Vector& total, const Vector& value);
  void accumulate_lanes(ir::Accumulator accumulator, const Vector& total);
  /// The value with the neutral one in the lanes past the tail, in scratch register 1.
  Vector neutral_past_tail(ir::Accumulator accumulator, const Vector& value);

  /// Random bits for every other lane, from the first one given. rax holds the cursor of lane 0, and is lost.
  void draw(const Vector& to, int first_lane, int64_t counter_stride);

  Xbyak::Address constant(std::vector<uint32_t> bits_of_lanes);
  Xbyak::Address constant(float value);
  bool has_avx512() const { return lanes_ == avx512_lanes; }
  Vector vector(int number) const {
    return has_avx512() ? Vector(Xbyak::Zmm(number)) : Vector(Xbyak::Ymm(number));
  }
  Vector scratch(int number) const { return vector(free_registers(lanes_) + number); }

  const LoopPlan& plan_;
  int lanes_;
  /// Of the vectors abreast, the one whose code is being written.
  int vector_in_turn_ = 0;

 private:
  static constexpr int avx512_lanes = 16;
  static constexpr int scratch_registers = 3;
  static constexpr int reserved = scratch_registers + 1;  ///< The last is the tail mask.

  Vector tail_mask() const { return scratch(scratch_registers); }
  Home home_of(size_t op) const { return plan_.home_of(op, vector_in_turn_); }
  Xbyak::Address memory_of(size_t op);
  void with_operand(size_t op, const std::function<void(const Xbyak::Operand&)>& use);
  void store_tail_in_pieces(const Xbyak::RegExp& to, const Vector& from);
  void round(const Vector& to, const Vector& a, uint8_t mode);
  void choose(const Vector& to, const MicroOp& choice);
  void binary(MicroOp::Code code, const Vector& to, const Vector& a, const Xbyak::Operand& b);
  void mul_add(const Vector& to, const std::vector<size_t>& args);
  void times_power_of_two(const Vector& to, const std::vector<size_t>& args);
  Xbyak::Address wide_constant(std::vector<uint64_t> pairs_of_lanes);
  void multiply_wide(const Vector& x, uint64_t factor);
  void compare(const Vector& a, const Xbyak::Operand& b, MicroOp::Predicate predicate);
  void blend(const Vector& to, const Vector& no, const Xbyak::Operand& yes);

  int64_t tail_lanes_ = 0;
  std::map<std::vector<uint32_t>, Xbyak::Label> constants_;
};

}  // namespace graft::cpu::x64
