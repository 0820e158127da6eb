#include "framework/cpu/backend.h"

#include <set>
#include <utility>
#include <vector>

#include "framework/cpu/convolution/convolution_stage.h"
#include "framework/cpu/matmul/matmul_stage.h"
#include "framework/cpu/target.h"
#include "framework/cpu/vector/tile_ops.h"
#include "framework/cpu/vector/tile_stage.h"
#include "framework/runtime/sanitizer.h"
#include "framework/runtime/threads.h"

namespace graft::cpu {
namespace {

std::unique_ptr<runtime::Stage> make_vector_stage(const ir::ClosedFunction& code,
                                                  const runtime::Slicing& slicing) {
  std::vector<ir::Assignment> assignments;
  for (const ir::Statement& statement : code.function.body)
    assignments.push_back(std::get<ir::Assignment>(statement));
  const std::set unstored(code.function.locals.begin(), code.function.locals.end());
  TileProgram program = build_tile_program(assignments, code.nodes, unstored);

  std::unique_ptr<runtime::Stage> machine_code = make_machine_code_stage(program, slicing);
  // A sanitizer can watch machine code being made, but not being run.
  if (machine_code != nullptr && !runtime::is_sanitized) return machine_code;
  return make_tile_stage(std::move(program));
}

class CpuBackend : public runtime::Backend {
 public:
  std::unique_ptr<runtime::Stage> make_stage(const ir::ClosedFunction& code,
                                             const runtime::Slicing& slicing) const override {
    const auto& first = std::get<ir::Assignment>(code.function.body.front());
    if (first.engine == ir::Engine::vector) return make_vector_stage(code, slicing);
    if (first.engine == ir::Engine::matmul) return make_matmul_stage(first, slicing);

    // A primitive is made for one number of threads.
    const runtime::LibraryThreads threads(slicing.library_threads);
    return make_convolution_stage(first, slicing);
  }

  void join(ir::Accumulator accumulator, std::span<float> target, float* partial) const override {
    const TileOps& ops = tile_ops();
    const Strided out{.data = target.data(), .row_stride = 1, .column_stride = 1};
    const Tile values{.data = partial, .step = ops.lanes};
    ops.accumulate(accumulator)(out, values, {.rows = 1, .columns = std::ssize(target)});
  }

  runtime::FloatSettings flushing_settings() const override { return cpu::flushing_settings(); }

  runtime::FloatSettings exchange_float_settings(runtime::FloatSettings settings) const override {
    return cpu::exchange_float_settings(settings);
  }
};

}  // namespace

const runtime::Backend& backend() {
  // Never destroyed: a program may still run a routine from the destructor of one of its own globals.
  static const auto* const instance = new CpuBackend;
  return *instance;
}

}  // namespace graft::cpu
