#include "framework/cpu/x64/narrow_assembler.h"

#include "framework/cpu/vector/f32_format.h"

namespace graft::cpu::x64 {
namespace {

// For vcvtps2ph, whatever the processor's own setting is.
constexpr uint8_t to_nearest_f16 = 0;

bool holds_bytes(ElementType type) { return size_of(type) == 1; }

}  // namespace

NarrowAssembler::Vector NarrowAssembler::packed_register(ElementType type) const {
  const int number = scratch(0).getIdx();
  return has_avx512() && !holds_bytes(type) ? Vector(Xbyak::Ymm(number)) : Xbyak::Xmm(number);
}

void NarrowAssembler::widen(const Vector& to, const Xbyak::Operand& from, ElementType type) {
  if (type == ElementType::f16) return vcvtph2ps(to, from);
  if (type == ElementType::i8) return vpmovsxbd(to, from);
  if (holds_bytes(type)) return vpmovzxbd(to, from);
  vpmovzxwd(to, from);
  const Vector unmasked = vector(to.getIdx());
  vpslld(unmasked, unmasked, bf16_dropped_bits);
}

void NarrowAssembler::load_narrow(const Vector& to, const Elements& from) {
  if (from.count == lanes_) return widen(to, ptr[from.first], from.type);
  if (has_avx512()) return widen(to | k1 | T_z, ptr[from.first], from.type);

  // AVX2 masks nothing smaller than a float, so a tail comes one element at a time.
  const Vector packed = packed_register(from.type);
  vpxor(packed, packed, packed);
  for (int lane = 0; lane < from.count; ++lane) {
    const Xbyak::Address element = ptr[from.first + static_cast<size_t>(lane * size_of(from.type))];
    if (holds_bytes(from.type)) {
      vpinsrb(packed, packed, element, static_cast<uint8_t>(lane));
    } else {
      vpinsrw(packed, packed, element, static_cast<uint8_t>(lane));
    }
  }
  widen(to, packed, from.type);
}

void NarrowAssembler::broadcast_narrow(const Vector& to, const Elements& from) {
  const Vector packed = packed_register(from.type);
  if (holds_bytes(from.type)) {
    vpbroadcastb(packed, ptr[from.first]);
  } else {
    vpbroadcastw(packed, ptr[from.first]);
  }
  widen(to, packed, from.type);
}

void NarrowAssembler::store_narrow(const Elements& to, const Vector& value) {
  if (has_avx512()) return store_with_avx512(to, value);

  pack_without_avx512(value, to.type);
  const Vector packed = packed_register(to.type);
  if (to.count == lanes_)
    return holds_bytes(to.type) ? vmovq(ptr[to.first], packed) : vmovdqu(ptr[to.first], packed);
  for (int lane = 0; lane < to.count; ++lane) {
    const Xbyak::Address element = ptr[to.first + static_cast<size_t>(lane * size_of(to.type))];
    if (holds_bytes(to.type)) {
      vpextrb(element, packed, static_cast<uint8_t>(lane));
    } else {
      vpextrw(element, packed, static_cast<uint8_t>(lane));
    }
  }
}

void NarrowAssembler::store_with_avx512(const Elements& to, const Vector& value) {
  const Vector packed = packed_register(to.type);
  if (to.type == ElementType::f16) {
    vcvtps2ph(packed, value, to_nearest_f16);
  } else if (to.type == ElementType::i8) {
    vpmovsdb(packed, value);
  } else if (holds_bytes(to.type)) {
    vpmaxsd(scratch(0), value, constant(0.F));
    vpmovusdb(packed, scratch(0));
  } else {
    vpsrld(scratch(0), value, bf16_dropped_bits);
    vpmovdw(packed, scratch(0));
  }
  const Xbyak::Address memory = to.count == lanes_ ? ptr[to.first] : ptr[to.first] | k1;
  if (holds_bytes(to.type)) return vmovdqu8(memory, packed);
  vmovdqu16(memory, packed);
}

// Packing works within each half of a register, so the halves are taken apart first. It saturates.
void NarrowAssembler::pack_without_avx512(const Vector& value, ElementType type) {
  const Vector packed = packed_register(type);
  if (type == ElementType::f16) return vcvtps2ph(packed, value, to_nearest_f16);

  const Xbyak::Xmm upper(scratch(2).getIdx());
  if (type == ElementType::bf16) {
    vpsrld(scratch(0), value, bf16_dropped_bits);
    vextracti128(upper, Xbyak::Ymm(scratch(0).getIdx()), 1);
    return vpackusdw(packed, packed, upper);
  }
  vextracti128(upper, Xbyak::Ymm(value.getIdx()), 1);
  vpackssdw(packed, Xbyak::Xmm(value.getIdx()), upper);
  if (type == ElementType::i8) return vpacksswb(packed, packed, packed);
  vpackuswb(packed, packed, packed);
}

}  // namespace graft::cpu::x64
