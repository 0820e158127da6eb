// The floating-point settings of x86 are the register MXCSR.

#include <pmmintrin.h>

#include "framework/cpu/target.h"

namespace graft::cpu {

runtime::FloatSettings flushing_settings() {
  return _MM_MASK_MASK | _MM_ROUND_NEAREST | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON;
}

runtime::FloatSettings exchange_float_settings(runtime::FloatSettings settings) {
  const unsigned before = _mm_getcsr();
  _mm_setcsr(static_cast<unsigned>(settings));
  return before;
}

}  // namespace graft::cpu
