// Plans a routine within the graph's budget. An arena's size is known only once its plan is made, so a plan
// that is too large is made again, with more recomputed.

#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

// After this many plans that do not fit, everything is recomputed. The first one usually fits.
constexpr int64_t tries_to_fit = 4;
// Each saves one part in so many of the arena beyond what is missing, as the copies take room too.
constexpr int64_t arena_per_margin = 32;

}  // namespace

std::list<detail::Specialised> Routine::State::make_plan(const SizeValues& sizes) const {
  return make_plan(sizes, compile_options(), nullptr);
}

std::list<detail::Specialised> Routine::State::make_plan(
    const SizeValues& sizes, scheduler::Options options,
    const std::shared_ptr<detail::Specialised>& end) const {
  std::list<detail::Specialised> made;
  const detail::Gathered& code = end != nullptr ? split->start : *gathered;
  const auto make = [&](int64_t bytes_to_save) {
    options.bytes_to_save = bytes_to_save;
    made.clear();  // First, so that the two are never held at once.
    detail::Specialised& plan = made.emplace_back(*graph, code, sizes, options, rounding_for(sizes));
    if (end != nullptr) plan.end_with(end);
    return plan.run_bytes();
  };

  int64_t usual = make(0);
  if (!budget->has_room_to_keep(made.front().bytes_to_keep(), usual)) {
    options.most_rows_for_kept_weights = 0;
    usual = make(0);
  }
  if (budget->excess_with(usual) == 0) return made;

  const int64_t room = budget->room();
  int64_t excess = usual - room;
  for (int64_t tried = 1; room > 0 && excess > 0 && tried <= tries_to_fit; ++tried) {
    const int64_t more = tried * excess + usual / arena_per_margin;
    excess = make(options.bytes_to_save + more) - room;
  }
  // The last resort does not depend on the budget, so a refusal can name the budget that it would fit.
  if (excess > 0 && make(scheduler::all_it_can) >= usual) make(0);
  made.front().note_shortage(room);
  return made;
}

std::list<detail::Specialised> Routine::State::make_plan_to_run(const SizeValues& sizes,
                                                                scheduler::Options options) const {
  options.finds_twins = true;
  // Padding is masked in the whole code.
  const bool may_be_padded = rounding_for(sizes) != nullptr;
  std::list<detail::Specialised> made = make_plan(sizes, options, may_be_padded ? nullptr : end_plan);
  made.front().keep_only_what_runs();
  return made;
}

void Routine::State::plan_end(const SizeValues& sizes) {
  if (split == nullptr || (end_plan != nullptr && end_plan->has_its_threads())) return;
  end_plan = std::make_shared<detail::Specialised>(*graph, split->end, sizes, compile_options());
  end_plan->keep_only_what_runs();
}

const detail::SizeRounding* Routine::State::rounding_for(const SizeValues& sizes) const {
  if (rounding == nullptr || (spares_first_sizes && first_sizes.value_or(sizes) == sizes)) return nullptr;
  return rounding->round(sizes) ? rounding.get() : nullptr;
}

ir::Program Routine::State::program_for(const SizeValues& sizes) const {
  return (rounding_for(sizes) != nullptr ? rounding->lower(sizes) : lower(*graph, *gathered, sizes)).program;
}

scheduler::Options Routine::State::compile_options(const SizeValues& sizes) const {
  scheduler::Options options = compile_options();
  if (graph->options.memory > 0) options.bytes_to_save = make_plan(sizes).front().bytes_to_save();
  return options;
}

}  // namespace graft
