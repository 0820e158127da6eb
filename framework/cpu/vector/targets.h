#pragma once

// The instruction sets for which Highway compiles Graft's vector code. Include this before Highway.

// One target for each vector width is enough: these add nothing that f32 code uses. That leaves SSE2, AVX2
// and AVX-512 on x86, and plain NEON on Arm.
#define GRAFT_REDUNDANT_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_NEON | HWY_NEON_BF16)

// The code keeps vectors in structs and does arithmetic on them with operators. SVE's have no size, and allow
// neither.
#define HWY_DISABLED_TARGETS (GRAFT_REDUNDANT_TARGETS | HWY_ALL_SVE)
