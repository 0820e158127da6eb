#pragma once

#include <list>

#include "framework/parallel/replica_machine.h"
#include "framework/tensor/run/arena_share.h"
#include "framework/tensor/run/fixed_end.h"
#include "framework/tensor/run/memory_budget.h"
#include "framework/tensor/run/overlaps.h"
#include "framework/tensor/run/specialised.h"

namespace graft {

struct Routine::State {
  std::shared_ptr<detail::GraphState> graph;
  std::shared_ptr<const detail::Gathered> gathered;
  Backend backend = Backend::fused;
  Precision precision = Precision::f32;
  size_t max_plans = 1;
  std::shared_ptr<detail::MemoryBudget> budget;
  detail::ArenaShare arena;
  /// Null if each binding of the sizes is to have a plan of its own.
  std::shared_ptr<const detail::SizeRounding> rounding;
  /// Whether the first sizes that it meets are never rounded.
  bool spares_first_sizes = false;
  /// Null if each plan is made from all of the code.
  std::shared_ptr<const detail::SplitCode> split;

  /// Made at once, so that routines on other threads find the graph's memory ready.
  detail::Overlaps overlaps{*graph, *gathered};
  std::list<detail::Specialised> plans;  ///< The last one used comes first. They take turns in one arena.
  /// Plans for weights as they no longer are. They go after the run, whose inputs may lie in them.
  std::list<detail::Specialised> outdated_plans;
  std::shared_ptr<detail::Specialised> end_plan;  ///< Of `split`.
  std::optional<SizeValues> first_sizes;
  std::vector<SizeValues> announced;  ///< They have no plans yet.
  runtime::Buffer results;
  std::vector<int64_t> signature;  ///< Of the bindings that chose the first plan.
  std::vector<int64_t> next_signature;
  bool has_results = false;

  scheduler::Options compile_options() const {
    return {.machine = machine_of(*graph->options.replicas, graph->options.threads),
            .precision = precision,
            .fuse = backend != Backend::unfused,
            .verify = graph->options.checked,
            .most_rows_for_kept_weights =
                precision == Precision::int8 ? detail::most_rows_for_kept_weights(*graph) : 0};
  }

  // make_plan.cpp

  /// `compile_options`, with what the budget asks of a plan for these sizes.
  scheduler::Options compile_options(const SizeValues& sizes) const;
  /// A list of one, as a plan cannot move. If none fits the budget, it is the one that needs least.
  std::list<detail::Specialised> make_plan(const SizeValues& sizes) const;
  /// With an `end`, it is made from the start of `split`.
  std::list<detail::Specialised> make_plan(const SizeValues& sizes, scheduler::Options options,
                                           const std::shared_ptr<detail::Specialised>& end) const;
  /// Such a plan that can only be run. It is quicker to make, and smaller. `plan_end` comes first.
  std::list<detail::Specialised> make_plan_to_run(const SizeValues& sizes, scheduler::Options options) const;
  /// Makes `end_plan`, unless there is one that can run here. Any sizes of the routine will do.
  void plan_end(const SizeValues& sizes);
  /// Null if these sizes get a plan of their own.
  const detail::SizeRounding* rounding_for(const SizeValues& sizes) const;
  /// The code that such a plan is made from.
  ir::Program program_for(const SizeValues& sizes) const;

  // plan_cache.cpp

  /// The end of `plans` if there is none.
  std::list<detail::Specialised>::iterator plan_for(const SizeValues& sizes);
  /// Puts the plan for these sizes first, and makes it if there is none.
  void find_plan(SizeValues sizes);
  void add_plan(const SizeValues& sizes);
  void set_outdated_plans_aside();
  void drop_old_plans();
  void drop_plans_beyond_budget(size_t plans_to_come = 0);

  // plan_ahead.cpp

  /// On the way to a run with these sizes.
  void plan_announced(const SizeValues& sizes);

  // choose_plan.cpp

  void choose_plan(Bindings bindings);
  void provide_memory(const detail::Specialised& plan);

  // routine.cpp

  /// These, and where they leave one out, the last run's. Throws if one of these does not exist.
  SizeValues sizes_or_last(const SizeValues& sizes) const;
  /// A padded plan cannot name a bad index, or the real size of its axis. One for just its sizes can.
  void throw_exact_error(const detail::Specialised& failed, Bindings bindings) const;
  void run_plan(const detail::RunMemory& memory, Bindings bindings);

  struct Result {
    const void* data;
    size_t count;
  };
  Result result(const Tensor& tensor, detail::Field field);
};

}  // namespace graft
