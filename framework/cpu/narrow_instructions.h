#pragma once

namespace graft::cpu {

/// The instructions with which a processor multiplies narrow numbers faster than f32.
struct NarrowInstructions {
  /// Pairs of bf16 into f32 sums: AVX512-BF16, on AMD's processors.
  bool bf16 = false;
  /// Four bytes into 32-bit sums, with nothing narrower between that could saturate: VNNI.
  bool int8 = false;
};

/// Those that this processor has, and that may be used. Its family's folder defines this.
NarrowInstructions narrow_instructions();

}  // namespace graft::cpu
