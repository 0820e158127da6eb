#include <iostream>

#include "cli/commands.h"
#include "cli/console.h"

namespace graft::cli {

void explain(const ExplainArguments& arguments) {
  const Job job(arguments.job);
  say_notes(job.data());
  say_notes(job.notes_on_precision());
  const SharedDataset samples = job.samples_for_a_step();
  const Dataset& data = *samples;
  Sampler sampler(data, {.batch = job.regimen().batch, .accumulate = arguments.job.recipe.accumulate});
  TrainingStep step(job.model().graph(), job.loss(), data.fields(), job.regimen().optimizer);
  if (arguments.job.graph.memory > 0) require_fit(job.model().graph(), step.prepare(sampler));
  const Routine& routine = step.routine(sampler.accumulates());
  const Batch& batch = sampler.load(0);
  SizeValues sizes{{to_string(Inputs::samples()), batch.size()}};
  for (const FieldValues& values : batch.fields()) {
    if (values.field.dims == std::vector{Field::varying}) sizes[values.field.varying_name] = values.dims[1];
  }

  const char* const subject = sampler.accumulates() ? "each batch of a step: " : "step: ";
  if (arguments.code) {
    std::cout << routine.code(*arguments.code, sizes);
  } else if (arguments.dot) {
    std::cout << routine.dot(sizes);
  } else if (arguments.simulate) {
    const Plan plan = routine.simulate(*arguments.simulate, sizes);
    std::cout << subject << to_string(plan, PlanView::losses);
  } else {
    const Plan plan = arguments.profile ? routine.profile(step.inputs().bind(batch)) : routine.plan(sizes);
    const PlanView view = arguments.candidates ? PlanView::candidates : PlanView::stages;
    std::cout << subject << to_string(plan, view);
  }
}

}  // namespace graft::cli
