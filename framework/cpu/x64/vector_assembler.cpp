#include "framework/cpu/x64/vector_assembler.h"

#include <algorithm>
#include <bit>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/cpu/vector/f32_format.h"

namespace graft::cpu::x64 {

using Code = MicroOp::Code;
using Xbyak::Address;
using Xbyak::Operand;

namespace {

// The buffer grows as needed.
constexpr size_t initial_code_bytes = 4096;

// Rounding modes of vroundps and vrndscaleps, both with the bit that suppresses the "inexact" exception.
constexpr uint8_t round_to_nearest = 8;
constexpr uint8_t round_down = 9;

constexpr uint8_t lane_bits = 32;
constexpr size_t lane_bytes = 4;
// The lanes of an xmm register.
constexpr int quad_lanes = 4;

Xbyak::Xmm lowest_quad(const Xbyak::Xmm& whole) { return Xbyak::Xmm(whole.getIdx()); }

// For the instructions that Xbyak declares only on ymm and zmm registers.
Xbyak::Ymm as_wide(const Xbyak::Xmm& whole) {
  return Xbyak::Ymm(whole.getIdx(), whole.getKind(), static_cast<int>(whole.getBit()));
}

}  // namespace

VectorAssembler::VectorAssembler(const LoopPlan& plan, int lanes)
    : CodeGenerator(initial_code_bytes, Xbyak::AutoGrow), plan_(plan), lanes_(lanes) {
  setDefaultJmpNEAR(true);
}

void VectorAssembler::set_tail(int64_t count) {
  tail_lanes_ = count;
  if (has_avx512()) {
    const uint32_t first_lanes = (1U << count) - 1;
    mov(eax, first_lanes);
    kmovw(k1, eax);
    return;
  }
  std::vector<uint32_t> mask(static_cast<size_t>(lanes_));
  std::fill_n(mask.begin(), count, ~0U);
  vmovups(tail_mask(), constant(mask));
}

void VectorAssembler::finish() {
  while (getSize() % widest_vector_bytes != 0) db(0);
  for (auto& [lanes, label] : constants_) {
    L(label);
    for (const uint32_t bits : lanes) dd(bits);
  }
  readyRE();
}

Address VectorAssembler::constant(std::vector<uint32_t> bits_of_lanes) {
  bits_of_lanes.resize(static_cast<size_t>(lanes_), bits_of_lanes.front());
  return ptr[rip + constants_[bits_of_lanes]];
}

Address VectorAssembler::constant(float value) {
  return constant(std::vector{std::bit_cast<uint32_t>(value)});
}

Address VectorAssembler::wide_constant(std::vector<uint64_t> pairs_of_lanes) {
  pairs_of_lanes.resize(static_cast<size_t>(lanes_ / 2), pairs_of_lanes.front());
  std::vector<uint32_t> lanes;
  for (const uint64_t pair : pairs_of_lanes)
    lanes.insert(lanes.end(), {static_cast<uint32_t>(pair), static_cast<uint32_t>(pair >> lane_bits)});
  return constant(lanes);
}

Address VectorAssembler::memory_of(size_t op) {
  const Home home = home_of(op);
  if (home.kind == Home::Kind::stack)
    return ptr[rsp + static_cast<size_t>(home.number) * widest_vector_bytes];
  return constant(std::vector{plan_.ops[op].bits});
}

void VectorAssembler::with_operand(size_t op, const std::function<void(const Operand&)>& use) {
  const Home home = home_of(op);
  if (home.kind == Home::Kind::vector_register) return use(vector(home.number));
  use(memory_of(op));
}

VectorAssembler::Vector VectorAssembler::in_register(size_t op, int scratch_number) {
  const Home home = home_of(op);
  if (home.kind == Home::Kind::vector_register) return vector(home.number);
  vmovups(scratch(scratch_number), memory_of(op));
  return scratch(scratch_number);
}

void VectorAssembler::define(size_t op, const std::function<void(const Vector&)>& emit) {
  const Home home = home_of(op);
  if (home.kind == Home::Kind::vector_register) return emit(vector(home.number));
  if (home.kind == Home::Kind::constant) return;
  emit(scratch(2));
  vmovups(memory_of(op), scratch(2));
}

void VectorAssembler::compute(size_t op) {
  const MicroOp& micro = plan_.ops[op];
  const std::vector<size_t>& args = micro.args;
  define(op, [&](const Vector& to) {
    switch (micro.code) {
      case Code::constant:
        return vmovups(to, constant(std::vector{micro.bits}));
      case Code::sqrt:
        return vsqrtps(to, in_register(args[0], 0));
      case Code::upper_half:
        return vpsrld(to, in_register(args[0], 0), bf16_dropped_bits);
      case Code::to_float:
        return vcvtdq2ps(to, in_register(args[0], 0));
      case Code::to_integer:
        return vcvttps2dq(to, in_register(args[0], 0));
      case Code::round:
        return round(to, in_register(args[0], 0), round_to_nearest);
      case Code::floor:
        return round(to, in_register(args[0], 0), round_down);
      case Code::mul_add:
        return mul_add(to, args);
      case Code::times_power_of_two:
        return times_power_of_two(to, args);
      case Code::choose:
        return choose(to, micro);
      default:
        return with_operand(args[1],
                            [&](const Operand& b) { binary(micro.code, to, in_register(args[0], 0), b); });
    }
  });
}

void VectorAssembler::round(const Vector& to, const Vector& a, uint8_t mode) {
  if (has_avx512()) return vrndscaleps(to, a, mode);
  vroundps(to, a, mode);
}

void VectorAssembler::choose(const Vector& to, const MicroOp& choice) {
  const size_t left = choice.args[0];
  const size_t right = choice.args[1];
  const size_t yes = choice.args[2];
  const size_t no = choice.args[3];
  with_operand(right,
               [&](const Operand& operand) { compare(in_register(left, 0), operand, choice.predicate); });
  with_operand(yes, [&](const Operand& operand) { blend(to, in_register(no, 1), operand); });
}

void VectorAssembler::binary(Code code, const Vector& to, const Vector& a, const Operand& b) {
  // clang-format off
  switch (code) {
    case Code::add: return vaddps(to, a, b);
    case Code::sub: return vsubps(to, a, b);
    case Code::mul: return vmulps(to, a, b);
    case Code::div: return vdivps(to, a, b);
    case Code::max: return vmaxps(to, a, b);
    case Code::min: return vminps(to, a, b);
    case Code::add_integers: return vpaddd(to, a, b);
    case Code::sub_integers: return vpsubd(to, a, b);
    case Code::mul_integers: return vpmulld(to, a, b);
    case Code::max_integers: return vpmaxsd(to, a, b);
    case Code::min_integers: return vpminsd(to, a, b);
    case Code::bit_and: return vandps(to, a, b);
    case Code::bit_or: return vorps(to, a, b);
    case Code::bit_xor: return vxorps(to, a, b);
    default: throw InternalError("a micro-op has no instruction");
  }
  // clang-format on
}

// The instruction overwrites one of its sources, so the form depends on which of them shares the result's
// register.
void VectorAssembler::mul_add(const Vector& to, const std::vector<size_t>& args) {
  const auto shares = [&](size_t which) {
    const Home home = home_of(args[which]);
    return home.kind == Home::Kind::vector_register && home.number == to.getIdx();
  };
  if (shares(0) || shares(1)) {
    const size_t other_factor = shares(0) ? args[1] : args[0];
    return with_operand(args[2],
                        [&](const Operand& sum) { vfmadd213ps(to, in_register(other_factor, 0), sum); });
  }
  if (!shares(2)) with_operand(args[2], [&](const Operand& sum) { vmovups(to, sum); });
  with_operand(args[1], [&](const Operand& b) { vfmadd231ps(to, in_register(args[0], 0), b); });
}

void VectorAssembler::times_power_of_two(const Vector& to, const std::vector<size_t>& args) {
  if (has_avx512()) {
    return with_operand(args[1], [&](const Operand& n) { vscalefps(to, in_register(args[0], 0), n); });
  }
  // In two factors, so that the result overflows and underflows where it should.
  with_operand(args[1], [&](const Operand& n) { vcvtps2dq(scratch(0), n); });
  vpsrad(scratch(1), scratch(0), 1);
  vpsubd(scratch(0), scratch(0), scratch(1));
  for (const Vector& exponent : {scratch(0), scratch(1)}) {
    vpaddd(exponent, exponent, constant(std::vector{uint32_t{f32_exponent_bias}}));
    vpslld(exponent, exponent, f32_fraction_bits);
  }
  with_operand(args[0], [&](const Operand& x) { vmulps(scratch(1), scratch(1), x); });
  vmulps(to, scratch(1), scratch(0));
}

// AVX2 multiplies only halves. The product of the two high ones is past 64 bits.
void VectorAssembler::multiply_wide(const Vector& x, uint64_t factor) {
  if (has_avx512()) return vpmullq(x, x, wide_constant({factor}));
  vpsrlq(scratch(0), x, lane_bits);
  vpmuludq(scratch(0), scratch(0), wide_constant({factor}));
  vpmuludq(scratch(1), x, wide_constant({factor >> lane_bits}));
  vpaddq(scratch(0), scratch(0), scratch(1));
  vpsllq(scratch(0), scratch(0), lane_bits);
  vpmuludq(x, x, wide_constant({factor}));
  vpaddq(x, x, scratch(0));
}

// `mix_bits` on each pair of lanes. Its last step changes only bits that a uniform number has no use for.
void VectorAssembler::draw(const Vector& to, int first_lane, int64_t counter_stride) {
  std::vector<uint64_t> steps;
  for (int64_t lane = first_lane; lane < lanes_; lane += 2)
    steps.push_back(static_cast<uint64_t>(lane * counter_stride) * split_mix::step);
  const Xbyak::Xmm first_state(scratch(0).getIdx());
  imul(rax, wide_constant({split_mix::step}));
  vmovq(first_state, rax);
  vpbroadcastq(to, first_state);
  vpaddq(to, to, wide_constant(steps));

  for (const split_mix::Round& mixing : {split_mix::first_round, split_mix::second_round}) {
    vpsrlq(scratch(0), to, static_cast<uint8_t>(mixing.shift));
    vxorps(to, to, scratch(0));
    multiply_wide(to, mixing.factor);
  }
  vpsrlq(to, to, split_mix::spare_bits);
  if (first_lane == 1) vpsllq(to, to, lane_bits);
}

void VectorAssembler::compare(const Vector& a, const Operand& b, MicroOp::Predicate predicate) {
  if (has_avx512()) return vcmpps(k2, a, b, static_cast<uint8_t>(predicate));
  vcmpps(scratch(0), a, b, static_cast<uint8_t>(predicate));
}

void VectorAssembler::blend(const Vector& to, const Vector& no, const Operand& yes) {
  if (has_avx512()) return vblendmps(to | k2, no, yes);
  vblendvps(to, no, yes, scratch(0));
}

void VectorAssembler::load(const Vector& to, const Address& from, bool is_tail) {
  if (!is_tail) return vmovups(to, from);
  if (has_avx512()) return vmovups(to | k1 | T_z, from);
  // Unlike a masked load, these can take their lanes straight from a store that is still under way.
  if (tail_lanes_ == 1) return vmovss(lowest_quad(to), from);
  if (tail_lanes_ == 2) return vmovq(lowest_quad(to), from);
  if (tail_lanes_ == quad_lanes) return vmovups(lowest_quad(to), from);
  vmaskmovps(to, tail_mask(), from);
}

void VectorAssembler::store(const Address& to, const Vector& from, bool is_tail) {
  if (!is_tail) return vmovups(to, from);
  if (has_avx512()) return vmovups(to | k1, from);
  store_tail_in_pieces(to.getRegExp(), from);
}

// Four lanes, two and one. On AMD's processors, AVX2's masked store takes several times as long.
void VectorAssembler::store_tail_in_pieces(const Xbyak::RegExp& to, const Vector& from) {
  Xbyak::Xmm quad = lowest_quad(from);
  size_t stored = 0;
  if (tail_lanes_ >= quad_lanes) {
    vmovups(ptr[to], quad);
    if (tail_lanes_ == quad_lanes) return;
    quad = lowest_quad(scratch(0));
    vextractf128(quad, as_wide(from), 1);
    stored = quad_lanes;
  }
  const int64_t left = tail_lanes_ % quad_lanes;
  if (left == 1) return vmovss(ptr[to + stored * lane_bytes], quad);
  vmovq(ptr[to + stored * lane_bytes], quad);
  if (left == 3) vextractps(ptr[to + (stored + 2) * lane_bytes], quad, 2);
}

void VectorAssembler::load_reversed(const Vector& to, const Address& from) {
  std::vector<uint32_t> order;
  for (int lane = lanes_ - 1; lane >= 0; --lane) order.push_back(static_cast<uint32_t>(lane));
  vmovups(scratch(0), constant(order));
  vpermps(as_wide(to), as_wide(scratch(0)), from);
}

// The window of elements steps back to fit the axis. So an id that is inside the window is a valid one.
void VectorAssembler::load_nearby(const Vector& to, const Xbyak::RegExp& axis, int64_t extent,
                                  const Xbyak::RegExp& ids, const Xbyak::Label& if_apart) {
  const Vector offsets = scratch(0);
  const Vector start = scratch(1);
  vmovups(offsets, ptr[ids]);
  vbroadcastss(start, ptr[ids]);
  vpminud(start, start, constant(std::vector{static_cast<uint32_t>(extent - lanes_)}));
  vpsubd(offsets, offsets, start);
  const Address past_window = constant(std::vector{~static_cast<uint32_t>(lanes_ - 1)});
  if (has_avx512()) {
    vptestmd(k2, offsets, past_window);
    kortestw(k2, k2);
  } else {
    vptest(offsets, past_window);
  }
  jnz(if_apart);
  vmovd(eax, lowest_quad(start));
  vpermps(as_wide(to), as_wide(offsets), ptr[axis + rax * lane_bytes]);
}

// The instruction that gathers is no quicker on AMD's processors, and far slower on many of Intel's.
void VectorAssembler::load_lanes(const Vector& to, int count, const std::function<Address(int)>& address_of) {
  constexpr int destination_shift = 4;  // In the last operand of vinsertps.
  for (int first = 0; first < count; first += quad_lanes) {
    const Xbyak::Xmm quad = lowest_quad(first == 0 ? to : scratch(0));
    vmovss(quad, address_of(first));
    for (int lane = 1; lane < std::min(quad_lanes, count - first); ++lane)
      vinsertps(quad, quad, address_of(first + lane), static_cast<uint8_t>(lane << destination_shift));
    if (first == 0) continue;
    const auto place = static_cast<uint8_t>(first / quad_lanes);
    if (has_avx512()) {
      vinsertf32x4(as_wide(to), as_wide(to), quad, place);
    } else {
      vinsertf128(as_wide(to), as_wide(to), quad, place);
    }
  }
}

void VectorAssembler::accumulate(ir::Accumulator accumulator, const Vector& total, const Vector& value) {
  if (accumulator == ir::Accumulator::add) return vaddps(total, total, value);
  if (accumulator == ir::Accumulator::mul) return vmulps(total, total, value);
  // The instructions max and min keep a NaN in the total, and the blend takes one from the value.
  compare(value, value, MicroOp::Predicate::unordered);
  binary(accumulator == ir::Accumulator::max ? Code::max : Code::min, total, value, total);
  blend(total, total, value);
}

// Joins the vector with a shuffled copy of itself, until every lane holds the total of all.
void VectorAssembler::accumulate_lanes(ir::Accumulator accumulator, const Vector& total) {
  const Vector swapped = scratch(1);
  const Xbyak::Ymm wide_swapped = as_wide(swapped);
  const Xbyak::Ymm wide_total = as_wide(total);
  constexpr uint8_t halves = 0x4e;      // Four parts in the order 2, 3, 0, 1.
  constexpr uint8_t neighbours = 0xb1;  // In the order 1, 0, 3, 2.
  if (!has_avx512()) {
    vperm2f128(wide_swapped, wide_total, wide_total, 1);
    accumulate(accumulator, total, swapped);
  }
  for (const uint8_t order : {halves, neighbours}) {
    if (has_avx512()) {
      vshuff32x4(wide_swapped, wide_total, wide_total, order);
      accumulate(accumulator, total, swapped);
    }
    vpermilps(swapped, total, order);
    accumulate(accumulator, total, swapped);
  }
}

VectorAssembler::Vector VectorAssembler::neutral_past_tail(ir::Accumulator accumulator, const Vector& value) {
  vmovups(scratch(0), constant(static_cast<float>(ir::accumulator_info(accumulator).neutral)));
  if (has_avx512()) {
    vblendmps(scratch(1) | k1, scratch(0), value);
  } else {
    vblendvps(scratch(1), scratch(0), value, tail_mask());
  }
  return scratch(1);
}

}  // namespace graft::cpu::x64
