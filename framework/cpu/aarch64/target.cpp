// All that Graft knows of 64-bit Arm.

#include "framework/cpu/target.h"

#include <cstdint>

#include "framework/cpu/narrow_instructions.h"

namespace graft::cpu {
namespace {

// FPCR.FZ: denormal operands and results are zero. With its other bits clear, the register also says to round
// to nearest and to trap nothing.
constexpr uint64_t flush_to_zero = uint64_t{1} << 24;

// The settings are the control register FPCR, and above it the status register FPSR, so that the host also
// gets its exception flags back. Each has 32 bits in use.
constexpr int status_shift = 32;

}  // namespace

// There is no code generator for Arm, so all vector code runs on the tile interpreter.
std::unique_ptr<runtime::Stage> make_machine_code_stage(const TileProgram& /*program*/,
                                                        const runtime::Slicing& /*slicing*/) {
  return nullptr;
}

// Plain NEON has neither.
NarrowInstructions narrow_instructions() { return {}; }

int64_t barred_vector_targets() { return 0; }

runtime::FloatSettings flushing_settings() { return flush_to_zero; }

runtime::FloatSettings exchange_float_settings(runtime::FloatSettings settings) {
  uint64_t control_before = 0;
  uint64_t status_before = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control_before));
  asm volatile("mrs %0, fpsr" : "=r"(status_before));

  const uint64_t control = static_cast<uint32_t>(settings);
  const uint64_t status = settings >> status_shift;
  asm volatile("msr fpcr, %0" : : "r"(control) : "memory");
  asm volatile("msr fpsr, %0" : : "r"(status) : "memory");
  return (status_before << status_shift) | control_before;
}

}  // namespace graft::cpu
