// Readies a routine for a run: picks the plan that its bindings ask for, and gives that plan its memory.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "framework/base/error.h"
#include "framework/runtime/forks.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

// Sums up what a plan depends on: the weights' form, and all of the bindings but their memory and numbers. It
// is on the path of every run, and reuses the vector's memory.
void write_signature(const detail::GraphState& graph, Bindings bindings, std::vector<int64_t>& signature) {
  constexpr int64_t count_of_a_number = -1;
  signature.assign({graph.weight_changes.load(), std::ssize(bindings)});
  for (const Binding& binding : bindings) {
    const bool binds_tensor = binding.size.is_number();
    const size_t which =
        binds_tensor ? graph.id_of(binding.tensor) : std::hash<std::string>{}(to_string(binding.size));
    const int64_t count = binding.number ? count_of_a_number : binding.count;
    const auto type = static_cast<int64_t>(binding.type);
    signature.insert(signature.end(),
                     {static_cast<int64_t>(which), count, type, binding.is_output, std::ssize(binding.dims)});
    signature.insert(signature.end(), binding.dims.begin(), binding.dims.end());
  }
}

}  // namespace

void Routine::State::provide_memory(const detail::Specialised& plan) {
  const auto is_over_budget = [&](int64_t bytes) {
    return graph->options.memory > 0 && budget->excess_with(bytes) > 0;
  };
  if (budget->refuses() && is_over_budget(plan.run_bytes()))
    throw Error("this routine " + detail::shortage_text(budget->use_with(plan.run_bytes()), graph->options));
  if (results.data() == nullptr || results.size() < plan.result_bytes()) {
    results = {};  // First, so that the two are never held at once.
    results = runtime::Buffer(plan.result_bytes(), "a routine's results");
  }
  if (!arena.holds(plan.arena_bytes()) || is_over_budget(arena.buffer().size() + plan.result_bytes()))
    arena.resize(plan.arena_bytes());
}

// Bindings of the same tensors and sizes as last time need neither checks nor a search.
void Routine::State::choose_plan(Bindings bindings) {
  write_signature(*graph, bindings, next_signature);
  if (next_signature == signature && plans.front().has_its_threads() &&
      arena.holds(plans.front().arena_bytes()))
    return;

  const runtime::ForkDelay takes_locks;
  find_plan(infer_sizes(*graph, bindings));
  require_inputs(*graph, plans.front().lowered(), bindings);
  check_outputs(*graph, plans.front().lowered(), plans.front().sizes(), bindings);
  provide_memory(plans.front());
  signature = next_signature;
}

}  // namespace graft
