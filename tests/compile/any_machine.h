#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "framework/schedule/schedule_program.h"
#include "framework/tensor/graph.h"
#include "framework/tensor/run/specialised.h"

namespace graft::test {

inline scheduler::Machine machine_with(int threads, cpu::Caches caches = {}) {
  return {.threads = threads, .library_threads = threads, .caches = caches};
}

/// Code in a graph of its own, which can be planned and run for any machine.
class AnyMachine {
 public:
  explicit AnyMachine(const std::function<Code(const Graph&)>& build) : code_(build(graph_)) {
    gathered_ = detail::gather(state(), *detail::Internals::steps(code_), {});
  }

  Plan plan(const scheduler::Machine& machine) {
    return detail::Specialised(state(), gathered_, {}, options(machine)).plan();
  }

  /// After all passes.
  ir::Program program(const scheduler::Options& options) {
    ir::Program program = detail::lower(state(), gathered_, {}).program;
    scheduler::run_passes(program, options);
    return program;
  }

  runtime::ProgramSchedule schedule(const scheduler::Machine& machine) {
    return scheduler::schedule_program(program(options(machine)), options(machine));
  }

  /// Without options, the interpreter's.
  std::vector<std::vector<float>> gradients(const std::optional<scheduler::Options>& options) {
    detail::Specialised specialised(state(), gathered_, {}, options);
    const runtime::Buffer arena(specialised.arena_bytes(), "a test's arena");
    const runtime::Buffer results(specialised.result_bytes(), "a test's results");
    const detail::RunMemory memory{.arena = arena, .results = results};
    memory.poison();
    for (const Tensor& each : graph_.parameters()) std::ranges::fill(each.grad_floats(), NAN);
    specialised.run(memory, {});
    std::vector<std::vector<float>> all;
    for (const Tensor& each : graph_.parameters())
      all.emplace_back(each.grad_floats().begin(), each.grad_floats().end());
    return all;
  }

  static scheduler::Options options(const scheduler::Machine& machine) {
    return {.machine = machine, .verify = true};
  }

 private:
  detail::GraphState& state() const { return *detail::Internals::state(graph_); }

  Graph graph_{{.seed = 1}};
  Code code_;
  detail::Gathered gathered_;
};

}  // namespace graft::test
