#include "framework/cpu/x64/micro_ops.h"

#include <algorithm>
#include <bit>
#include <map>

#include "framework/cpu/vector/formulas-inl.h"

namespace graft::cpu::x64 {
namespace {

using Code = MicroOp::Code;
using Predicate = MicroOp::Predicate;
using Kind = Instruction::Kind;
using Value = size_t;
namespace formulas = HWY_NAMESPACE::formulas;

class Expander {
 public:
  std::optional<Value> expand(const Instruction& instruction, const std::vector<Value>& args) {
    switch (instruction.kind) {
      case Kind::constant:
        return number(instruction.number);
      case Kind::load:
        return once({.code = Code::load, .stream = instruction.stream});
      case Kind::position:
        return once({.code = Code::position, .stream = instruction.stream});
      case Kind::compute:
        return instruction.on_integers ? compute_integers(instruction.op, args)
                                       : compute(instruction.op, args);
      case Kind::to_float:
        return make(Code::to_float, args);
      case Kind::to_integer:
        return to_integer(args[0]);
      case Kind::store:
        ops.push_back({.code = Code::store,
                       .args = args,
                       .stream = instruction.stream,
                       .accumulator = instruction.accumulator});
        return ops.size() - 1;
      default:
        return std::nullopt;
    }
  }

  // What the formulas are made of. Each passes NaN on.
  Value number(float value) { return once({.bits = std::bit_cast<uint32_t>(value)}); }
  Value add(Value a, Value b) { return make(Code::add, {a, b}); }
  Value mul(Value a, Value b) { return make(Code::mul, {a, b}); }
  Value div(Value a, Value b) { return make(Code::div, {a, b}); }
  Value mul_add(Value a, Value b, Value c) { return make(Code::mul_add, {a, b, c}); }
  Value round(Value a) { return make(Code::round, {a}); }
  Value negative(Value a) { return make(Code::bit_xor, {a, number(-0.F)}); }
  Value magnitude(Value a) { return make(Code::bit_and, {a, once({.bits = 0x7fffffffU})}); }
  Value with_sign_of(Value a, Value positive) {
    return make(Code::bit_or, {positive, make(Code::bit_and, {a, number(-0.F)})});
  }
  Value if_below(Value a, float limit, Value yes, Value no) {
    return choose(a, Predicate::less, number(limit), yes, no);
  }
  Value at_least(Value a, float limit) { return make(Code::max, {number(limit), a}); }
  Value at_most(Value a, float limit) { return make(Code::min, {number(limit), a}); }
  Value times_power_of_two(Value a, Value exponent) { return make(Code::times_power_of_two, {a, exponent}); }

  std::vector<MicroOp> ops;

 private:
  std::optional<Value> compute(ir::Op op, const std::vector<Value>& args) {
    using ir::Op;
    const Value a = args[0];
    const Value b = args.back();
    const Value zero = number(0);
    const auto one_if = [&](Predicate predicate) { return choose(a, predicate, b, number(1), zero); };
    // clang-format off
    switch (op) {
      case Op::identity: case Op::first: return a;
      case Op::second: return b;
      case Op::neg: return negative(a);
      case Op::abs: return magnitude(a);
      case Op::sign: return choose(a, Predicate::greater, zero, number(1), choose(a, Predicate::less, zero, number(-1), a));
      case Op::floor: return make(Code::floor, {a});
      case Op::relu: return at_least(a, 0);
      case Op::sqrt: return make(Code::sqrt, {a});
      case Op::exp: return formulas::exponential(*this, a);
      case Op::expm1: return formulas::exponential_minus_one(*this, a);
      case Op::tanh: return formulas::hyperbolic_tangent(*this, a);
      case Op::sigmoid: return formulas::logistic(*this, a);
      case Op::erf: return formulas::error_function(*this, a);
      case Op::add: return add(a, b);
      case Op::sub: return make(Code::sub, args);
      case Op::mul: return mul(a, b);
      case Op::div: return div(a, b);
      case Op::max: return choose(a, Predicate::unordered, a, a, make(Code::max, args));
      case Op::min: return choose(a, Predicate::unordered, a, a, make(Code::min, args));
      case Op::relu_gate: return choose(a, Predicate::greater, zero, b, zero);
      case Op::nonzero_gate: return select(a, b, zero);
      case Op::nonzero_mul: return select(a, mul(a, b), zero);
      case Op::less: return one_if(Predicate::less);
      case Op::less_equal: return one_if(Predicate::less_equal);
      case Op::greater: return one_if(Predicate::greater);
      case Op::greater_equal: return one_if(Predicate::greater_equal);
      case Op::equal: return one_if(Predicate::equal);
      case Op::not_equal: return one_if(Predicate::not_equal);
      case Op::select: return select(a, args[1], args[2]);
      case Op::mul_add: return make(Code::mul_add, args);
      default: return std::nullopt;
    }
    // clang-format on
  }

  std::optional<Value> compute_integers(ir::Op op, const std::vector<Value>& args) {
    // clang-format off
    switch (op) {
      case ir::Op::add: return make(Code::add_integers, args);
      case ir::Op::sub: return make(Code::sub_integers, args);
      case ir::Op::mul: return make(Code::mul_integers, args);
      case ir::Op::max: return make(Code::max_integers, args);
      case ir::Op::min: return make(Code::min_integers, args);
      default: return std::nullopt;
    }
    // clang-format on
  }

  // A condition that is itself a comparison need not become a number first.
  Value select(Value condition, Value yes, Value no) {
    const MicroOp test = ops[condition];
    if (test.code == Code::choose && test.args[2] == number(1) && test.args[3] == number(0)) {
      return choose(test.args[0], test.predicate, test.args[1], yes, no);
    }
    return choose(condition, Predicate::not_equal, number(0), yes, no);
  }

  // As ir::to_integer does it.
  Value to_integer(Value a) {
    const Value saturated = choose(a, Predicate::greater_equal, number(0x1p31F), once({.bits = 0x7fffffffU}),
                                   make(Code::to_integer, {a}));
    return choose(a, Predicate::unordered, a, number(0), saturated);
  }

  Value choose(Value a, Predicate predicate, Value b, Value yes, Value no) {
    return once({Code::choose, {a, b, yes, no}, predicate});
  }
  Value make(Code code, std::vector<Value> args) { return once({code, std::move(args)}); }

  Value once(const MicroOp& op) {
    const auto [entry, is_new] = known_.try_emplace(op, ops.size());
    if (is_new) ops.push_back(op);
    return entry->second;
  }

  std::map<MicroOp, Value> known_;
};

bool is_supported(const TileProgram& program, const Instruction& instruction) {
  if (instruction.stream == Instruction::none) return true;
  const Stream& stream = program.streams[instruction.stream];
  const int64_t column_stride = stream.strides[program.column_iterator];
  if (instruction.kind == Kind::position) {
    const auto [low, high] = ir::range(stream.indices[0], program.space);
    return !instruction.on_integers && stream.indices[0].lookups.empty() && std::max(-low, high) < 1 << 24;
  }
  const bool accumulates_integers =
      instruction.accumulator != ir::Accumulator::set && stream.type != ElementType::f32;
  return !ir::gathers(stream.access) && (column_stride == 0 || column_stride == 1) && !accumulates_integers;
}

std::vector<MicroOp> without_unused(const std::vector<MicroOp>& ops) {
  std::vector<bool> is_used(ops.size());
  for (size_t i = ops.size(); i-- > 0;) {
    if (ops[i].code == Code::store) is_used[i] = true;
    for (const Value arg : ops[i].args) is_used[arg] = is_used[arg] || is_used[i];
  }
  std::vector<MicroOp> kept;
  std::vector<Value> positions(ops.size());
  for (size_t i = 0; i < ops.size(); ++i) {
    if (!is_used[i]) continue;
    positions[i] = kept.size();
    for (Value& arg : kept.emplace_back(ops[i]).args) arg = positions[arg];
  }
  return kept;
}

}  // namespace

std::optional<std::vector<MicroOp>> to_micro_ops(const TileProgram& program) {
  if (!program.padding.empty()) return std::nullopt;
  Expander expander;
  std::vector<Value> values;
  for (const Instruction& instruction : program.instructions) {
    std::vector<Value> args;
    for (const size_t arg : instruction.args) {
      if (arg != Instruction::none) args.push_back(values[arg]);
    }
    const auto value = is_supported(program, instruction) ? expander.expand(instruction, args) : std::nullopt;
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return without_unused(expander.ops);
}

}  // namespace graft::cpu::x64
