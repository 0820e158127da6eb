#pragma once

// Include this before Highway.

// One x86 target for each vector width is enough: the others add nothing that f32 code uses.
#define HWY_DISABLED_TARGETS (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
