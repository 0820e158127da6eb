#pragma once

#include <cstdint>

#include "framework/base/element_type.h"
#include "framework/cpu/x64/vector_assembler.h"

namespace graft::cpu::x64 {

/// Writes the loads and stores of bf16, f16, i8 and u8. In a register, each element has a lane of 32 bits.
class NarrowAssembler : public VectorAssembler {
 protected:
  using VectorAssembler::VectorAssembler;

  /// Neighbours in memory: a whole vector of them, or the tail of a row.
  struct Elements {
    Xbyak::RegExp first;
    ElementType type = ElementType::bf16;
    int count = 0;
  };

  /// These two need scratch register 0.
  void load_narrow(const Vector& to, const Elements& from);
  void broadcast_narrow(const Vector& to, const Elements& from);
  /// As `TileOps::store_narrow` does it. It needs scratch registers 0 and 2.
  void store_narrow(const Elements& to, const Vector& value);

 private:
  /// The part of scratch register 0 that a vector of such elements fills.
  Vector packed_register(ElementType type) const;
  void widen(const Vector& to, const Xbyak::Operand& from, ElementType type);
  void store_with_avx512(const Elements& to, const Vector& value);
  void pack_without_avx512(const Vector& value, ElementType type);
};

}  // namespace graft::cpu::x64
