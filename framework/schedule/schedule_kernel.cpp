// Decides how one kernel runs: its slices, its stages, and which thread takes what.
//
//   section of 128 rows:                   thread 0: rows 0 to 63, into its own copy of s
//     y[b, i] = exp(x[b, i])       =>      thread 1: rows 64 to 127, into its own copy of s
//     s[i] += y[b, i]                      then the copies are added to s, in order

#include "framework/schedule/schedule_kernel.h"

#include <map>
#include <set>
#include <utility>
#include <vector>

#include "framework/ir/rows.h"
#include "framework/ir/uses.h"
#include "framework/ir/visit.h"
#include "framework/schedule/cost_model.h"
#include "framework/schedule/describe_kernel.h"
#include "framework/schedule/form_nests.h"
#include "framework/schedule/place_locals.h"
#include "framework/schedule/share_out.h"
#include "framework/schedule/slice_sizes.h"
#include "framework/schedule/sum_blocks.h"
#include "framework/schedule/tasks.h"

namespace graft::scheduler {
namespace {

// The nodes that several of the kernel's sections accumulate into.
std::set<ir::NodeId> find_shared_targets(const ir::Function& kernel) {
  std::set<ir::NodeId> shared;
  std::map<ir::NodeId, const ir::Statement*> first_writers;
  for (const ir::Statement& section : kernel.body) {
    ir::for_each_write(section, [&](ir::NodeId node) {
      if (first_writers.try_emplace(node, &section).first->second != &section) shared.insert(node);
    });
  }
  return shared;
}

class KernelScheduler {
 public:
  KernelScheduler(const ir::Function& kernel, const ir::Nodes& nodes, const Machine& machine)
      : kernel_(kernel),
        nodes_(nodes),
        machine_(machine),
        locals_(kernel.locals.begin(), kernel.locals.end()),
        shared_targets_(find_shared_targets(kernel)) {}

  runtime::KernelSchedule run() && {
    for (const ir::Statement& section : kernel_.body)
      loads_.push_back(cost::load_of(std::get<ir::Section>(section), nodes_, machine_));
    threads_ = cost::kernel_threads(kernel_, loads_, machine_);
    schedule_.library_threads = threads_.library;
    for (size_t i = 0; i < loads_.size(); ++i) add_section(std::get<ir::Section>(kernel_.body[i]), loads_[i]);
    schedule_.parts = share_out(work_, threads_.own);
    schedule_.info = describe_kernel(kernel_, schedule_, nodes_);
    return std::move(schedule_);
  }

 private:
  void add_section(const ir::Section& code, const cost::Load& load) {
    runtime::SectionSchedule& section = schedule_.sections.emplace_back();
    section.rows = code.rows;
    section.slice_rows = cost::slice_rows(code, load, threads_.own, nodes_, machine_);
    ir::iter(code.body, [&](const ir::Assignment& assignment) { add_partial(assignment, section); });
    for (runtime::Nest& nest : form_nests(code.body, nodes_)) {
      runtime::Slicing slicing = slicing_of(nest.front(), section);
      section.stages.push_back({.nest = std::move(nest), .slicing = std::move(slicing)});
    }
    place_locals(section, locals_, nodes_);
    work_.push_back(load.has_tasks ? cut_into_tasks(section, load)
                                   : Work{.slices = section.slices(), .microseconds = load.microseconds});
  }

  Work cut_into_tasks(runtime::SectionSchedule& section, const cost::Load& load) {
    runtime::StageSchedule& call = section.stages.front();
    call.slicing.task_threads = cost::task_threads(load, loads_, threads_.own);
    cost::Tasks tasks = cost::tasks_of(call.nest.front(), call.slicing.task_threads);
    call.slicing.tasks = tasks.count;
    section.tasks = tasks.count;
    if (tasks.are_terms) {
      give_partial(call.nest.front(), section);
      call.slicing.adds_to_target = true;
    }
    return {.tasks = std::move(tasks)};
  }

  // Where threads would meet in the assignment's target, each gets a copy of it.
  void add_partial(const ir::Assignment& assignment, runtime::SectionSchedule& section) {
    const ir::NodeId target = assignment.target.node;
    const bool slices_meet = section.slices() > 1 && cost::uses_partials(assignment, nodes_, machine_);
    const bool sections_meet = shared_targets_.contains(target);
    if (slices_meet || sections_meet) give_partial(assignment, section);
  }

  void give_partial(const ir::Assignment& assignment, runtime::SectionSchedule& section) {
    const ir::NodeId target = assignment.target.node;
    if (section.partial_of(target) != nullptr) return;
    section.partials.push_back(
        {.node = target,
         .elements = nodes_[target].elements(),
         .accumulator = ir::joining(assignment.accumulator),
         .reset = assignment.reset,
         .slices_per_total = cost::slices_per_total(assignment, section.slices(), nodes_),
         .offset = schedule_.partial_bytes});
    schedule_.partial_bytes += section.partials.back().bytes();
  }

  runtime::Slicing slicing_of(const ir::Assignment& first, const runtime::SectionSchedule& section) const {
    const int64_t values_per_row = first.space[0] / section.rows;
    // Another kernel, with more threads than this one, may use the same stage.
    runtime::Slicing slicing{.counts = {section.slice_rows * values_per_row},
                             .parts = static_cast<size_t>(machine_.threads),
                             .library_threads = threads_.library,
                             .adds_to_target = section.partial_of(first.target.node) != nullptr,
                             .may_generate_code = machine_.runs_generated_code};
    const int64_t rows_left_over = section.rows % section.slice_rows;
    if (rows_left_over != 0) slicing.counts.push_back(rows_left_over * values_per_row);
    return slicing;
  }

  const ir::Function& kernel_;
  const ir::Nodes& nodes_;
  const Machine& machine_;
  std::set<ir::NodeId> locals_;
  std::set<ir::NodeId> shared_targets_;
  // Each has one entry for each section.
  std::vector<cost::Load> loads_;
  std::vector<Work> work_;
  cost::Threads threads_;
  runtime::KernelSchedule schedule_;
};

}  // namespace

runtime::KernelSchedule schedule_kernel(const ir::Function& kernel, const ir::Nodes& nodes,
                                        const Machine& machine) {
  return KernelScheduler(kernel, nodes, machine).run();
}

}  // namespace graft::scheduler
