#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "framework/ir/printer.h"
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

  Plan plan(const scheduler::Options& options) {
    return detail::Specialised(state(), gathered_, {}, options).plan();
  }
  Plan plan(const scheduler::Machine& machine) { return plan(options(machine)); }

  ir::Program lowered() { return detail::lower(state(), gathered_, {}).program; }

  /// After all passes.
  ir::Program program(const scheduler::Options& options) {
    ir::Program program = lowered();
    scheduler::run_passes(program, options);
    return program;
  }

  std::string code(const scheduler::Options& options) {
    const ir::Program passed = program(options);
    return ir::to_string(passed.code, passed.nodes);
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
    std::vector<Tensor> trained = graph_.parameters();
    std::erase_if(trained, [](const Tensor& each) { return each.is_frozen(); });
    for (const Tensor& each : trained) std::ranges::fill(each.grad_floats(), NAN);
    specialised.run(memory, {});
    std::vector<std::vector<float>> all;
    for (const Tensor& each : trained) all.emplace_back(each.grad_floats().begin(), each.grad_floats().end());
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
