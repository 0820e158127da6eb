// oneDNN's limit on the instruction set, ONEDNN_MAX_CPU_ISA, holds for Graft's own kernels too.

#include <cstdint>

#include <hwy/detect_targets.h>
#include <oneapi/dnnl/dnnl.h>
#include <xbyak/xbyak_util.h>

#include "framework/cpu/narrow_instructions.h"
#include "framework/cpu/target.h"

namespace graft::cpu {
namespace {

bool onednn_may_use(dnnl_cpu_isa_t isa) { return (dnnl_get_effective_cpu_isa() & isa) == isa; }

// Highway gives each target a bit, and a better target a lower one.
constexpr int64_t with_all_better(int64_t target) { return target | (target - 1); }

}  // namespace

int64_t barred_vector_targets() {
  if (!onednn_may_use(dnnl_cpu_isa_avx2)) return with_all_better(HWY_AVX2);
  if (!onednn_may_use(dnnl_cpu_isa_avx512_core)) return with_all_better(HWY_AVX3);
  return 0;
}

NarrowInstructions narrow_instructions() {
  const bool has_avx512 = onednn_may_use(dnnl_cpu_isa_avx512_core);
  // On Intel's processors, vdpbf16ps multiplies at half the speed of f32. On AMD's it has twice that speed.
  static const bool is_amd = Xbyak::util::Cpu().has(Xbyak::util::Cpu::tAMD);
  return {.bf16 = is_amd && onednn_may_use(dnnl_cpu_isa_avx512_core_bf16),
          .int8 = onednn_may_use(has_avx512 ? dnnl_cpu_isa_avx512_core_vnni : dnnl_cpu_isa_avx2_vnni)};
}

}  // namespace graft::cpu
