#pragma once

#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "framework/cpu/vector/f32_format.h"
#include "framework/cpu/x64/micro_ops.h"

namespace graft::cpu::x64 {

/// What vector/formulas-inl.h is made of, as micro-ops. A step computes nothing: it appends its micro-ops,
/// unless equal ones are there already, and gives the position of its result. Each step that gives a number
/// passes NaN on.
class MicroOpWriter {
 public:
  using Value = size_t;
  using Code = MicroOp::Code;
  using Predicate = MicroOp::Predicate;

  /// A comparison has no value of its own. Each choice that uses it compares again.
  struct Test {
    Value a;
    Predicate predicate;
    Value b;
  };

  const std::vector<MicroOp>& ops() const { return ops_; }
  /// Whether an operation was asked for that machine code does not have.
  bool is_incomplete() const { return is_incomplete_; }

  Value once(const MicroOp& op) {
    const auto [entry, is_new] = known_.try_emplace(op, ops_.size());
    if (is_new) ops_.push_back(op);
    return entry->second;
  }
  Value make(Code code, std::vector<Value> args) { return once({.code = code, .args = std::move(args)}); }
  /// Equal stores each count, as they may accumulate.
  Value store(Value value, size_t stream, ir::Accumulator accumulator) {
    ops_.push_back({.code = Code::store, .args = {value}, .stream = stream, .accumulator = accumulator});
    return ops_.size() - 1;
  }

  Value bits(uint32_t pattern) { return once({.code = Code::constant, .bits = pattern}); }
  Value number(float value) { return bits(std::bit_cast<uint32_t>(value)); }
  Value add(Value a, Value b) { return make(Code::add, {a, b}); }
  Value sub(Value a, Value b) { return make(Code::sub, {a, b}); }
  Value mul(Value a, Value b) { return make(Code::mul, {a, b}); }
  Value div(Value a, Value b) { return make(Code::div, {a, b}); }
  Value mul_add(Value a, Value b, Value c) { return make(Code::mul_add, {a, b, c}); }
  Value sqrt(Value a) { return make(Code::sqrt, {a}); }
  Value round(Value a) { return make(Code::round, {a}); }
  Value floor(Value a) { return make(Code::floor, {a}); }
  Value negative(Value a) { return make(Code::bit_xor, {a, sign_bit()}); }
  Value magnitude(Value a) { return bit_and(a, bits(f32_magnitude_bits)); }
  Value with_sign_of(Value a, Value positive) {
    const Value sign_of_a = bit_and(a, sign_bit());
    return make(Code::bit_or, {positive, sign_of_a});
  }
  Value times_power_of_two(Value a, Value exponent) { return make(Code::times_power_of_two, {a, exponent}); }

  Value bit_and(Value a, Value b) { return make(Code::bit_and, {a, b}); }
  Value add_bits(Value a, Value b) { return make(Code::add_integers, {a, b}); }
  Value upper_half(Value a) { return make(Code::upper_half, {a}); }

  static Test less(Value a, Value b) { return {a, Predicate::less, b}; }
  static Test less_equal(Value a, Value b) { return {a, Predicate::less_equal, b}; }
  static Test greater(Value a, Value b) { return {a, Predicate::greater, b}; }
  static Test greater_equal(Value a, Value b) { return {a, Predicate::greater_equal, b}; }
  static Test equal(Value a, Value b) { return {a, Predicate::equal, b}; }
  static Test not_equal(Value a, Value b) { return {a, Predicate::not_equal, b}; }
  static Test is_nan(Value a) { return {a, Predicate::unordered, a}; }

  /// A condition that is itself a comparison need not become a number first.
  Test is_nonzero(Value a) {
    if (ops_[a].code == Code::choose) {
      const MicroOp choice = ops_[a];
      const bool is_comparison = choice.args[2] == number(1) && choice.args[3] == number(0);
      if (is_comparison) return {.a = choice.args[0], .predicate = choice.predicate, .b = choice.args[1]};
    }
    return not_equal(a, number(0));
  }
  Value choose(const Test& test, Value yes, Value no) {
    return once({.code = Code::choose, .args = {test.a, test.b, yes, no}, .predicate = test.predicate});
  }
  Value zero_unless(const Test& test, Value yes) { return choose(test, yes, number(0)); }

  // The instructions max and min pass on only a NaN in their second argument.
  Value larger(Value a, Value b) { return choose(is_nan(a), a, make(Code::max, {a, b})); }
  Value smaller(Value a, Value b) { return choose(is_nan(a), a, make(Code::min, {a, b})); }
  Value at_least(Value a, float limit) { return make(Code::max, {number(limit), a}); }
  Value at_most(Value a, float limit) { return make(Code::min, {number(limit), a}); }
  Value positive_part(Value a) { return at_least(a, 0); }

  Value sign(Value a) {
    const Value zero = number(0);
    const Value unless_positive = choose(less(a, zero), number(-1), a);
    return choose(greater(a, zero), number(1), unless_positive);
  }

  /// An operation without machine code. What it gives is not to be used.
  template <ir::Op op>
  Value other(Value a, Value /*b*/, Value /*c*/) {
    is_incomplete_ = true;
    return a;
  }

 private:
  Value sign_bit() { return bits(~f32_magnitude_bits); }

  std::vector<MicroOp> ops_;
  std::map<MicroOp, Value> known_;
  bool is_incomplete_ = false;
};

}  // namespace graft::cpu::x64
