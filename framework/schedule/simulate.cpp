// Plays a plan through with estimated times. A kernel takes as long as its slowest thread, and then all meet.
//
//   thread 0:  | slices of a | slices of b |  barrier  | join |  barrier
//   thread 1:  | slices of a |    idle     |           | join |

#include "framework/schedule/simulate.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <vector>

#include "framework/cpu/backend.h"
#include "framework/ir/visit.h"
#include "framework/runtime/executable.h"
#include "framework/runtime/joins.h"
#include "framework/schedule/estimates.h"
#include "framework/schedule/quantised_weights.h"
#include "framework/schedule/schedule_program.h"
#include "framework/schedule/stage_times.h"

namespace graft::scheduler {
namespace {

constexpr double seconds_per_microsecond = 1e-6;

// Counts how often a run calls each kernel. Every condition is taken to hold, and no function to recurse.
class CallCounter {
 public:
  explicit CallCounter(const ir::Code& lifted) {
    for (const ir::Statement& statement : lifted) {
      if (const auto* function = statement.as<ir::Function>()) functions_[function->name] = function;
    }
    walk(lifted, 1);
  }

  // In the order of the plan's kernels.
  const std::vector<ir::NodeId>& kernels() const { return kernels_; }
  int64_t calls(ir::NodeId kernel) const { return calls_.at(kernel); }

 private:
  void walk(const ir::Code& code, int64_t times) {
    for (const ir::Statement& statement : code) {
      if (const auto* loop = statement.as<ir::Loop>()) {
        walk(loop->body, times * loop->count);
      } else if (const auto* when = statement.as<ir::When>()) {
        walk(when->body, times);
      } else if (statement.as<ir::Call>() != nullptr) {
        // A function that is passed as an argument counts as called.
        ir::iter(statement, [&](const ir::NodeId& node) { enter(node, times); });
      }
    }
  }

  void enter(ir::NodeId node, int64_t times) {
    const auto found = functions_.find(node);
    if (found == functions_.end()) return;
    if (found->second->is_kernel) {
      if (!calls_.contains(node)) kernels_.push_back(node);
      calls_[node] += times;
    } else if (under_way_.insert(node).second) {
      walk(found->second->body, times);
      under_way_.erase(node);
    }
  }

  std::map<ir::NodeId, const ir::Function*> functions_;
  std::set<ir::NodeId> under_way_;
  std::vector<ir::NodeId> kernels_;
  std::map<ir::NodeId, int64_t> calls_;
};

// Adds one phase to the kernel's times, given each thread's microseconds.
void add_phase(KernelInfo& kernel, const std::vector<double>& threads) {
  if (threads.empty()) return;
  const double scale = static_cast<double>(kernel.calls) * seconds_per_microsecond;
  kernel.seconds += scale * (std::ranges::max(threads) + cost::barrier_microseconds(threads.size()));
  kernel.busy_seconds += scale * std::accumulate(threads.begin(), threads.end(), 0.0);
}

// Each thread's microseconds in the kernel's own phase. Each stage gets the time of its slowest thread.
std::vector<double> time_parts(KernelInfo& kernel, const runtime::KernelSchedule& schedule,
                               const ir::Nodes& nodes, const Machine& machine) {
  std::vector<size_t> first_stages{0};
  for (const runtime::SectionSchedule& section : schedule.sections)
    first_stages.push_back(first_stages.back() + section.stages.size());

  const double scale = static_cast<double>(kernel.calls) * seconds_per_microsecond;
  const bool is_repeated = kernel.calls > 1;
  std::vector<double> threads;
  for (const std::vector<runtime::Share>& part : schedule.parts) {
    double& busy = threads.emplace_back();
    for (const runtime::Share& share : part) {
      size_t stage = first_stages[share.section];
      const runtime::SectionSchedule& section = schedule.sections[share.section];
      for (const double time : cost::stage_times(section, share, is_repeated, nodes, machine)) {
        double& slowest = kernel.stages[stage++].seconds;
        slowest = std::max(slowest, scale * time);
        busy += time;
      }
    }
  }
  // A library call keeps all its threads until it ends.
  if (schedule.library_threads > 1)
    threads.resize(static_cast<size_t>(schedule.library_threads), threads.at(0));
  return threads;
}

std::vector<double> time_joins(const runtime::KernelSchedule& schedule) {
  const runtime::Joins joins(schedule);
  std::vector<double> threads(joins.parts());
  for (size_t part = 0; part < threads.size(); ++part)
    threads[part] = cost::join_microseconds(joins.elements(part));
  return threads;
}

Plan estimated_plan(ir::Program program, const Options& options) {
  run_passes(program, options);
  take_kept_weights(program);
  const runtime::ProgramSchedule schedule = schedule_program(program, options);
  Plan plan = runtime::Executable(program, schedule, cpu::backend(), /*replicas=*/nullptr).plan();
  const CallCounter counter(program.code);
  for (size_t i = 0; i < plan.kernels.size(); ++i) {
    const ir::NodeId name = counter.kernels().at(i);
    const runtime::KernelSchedule& kernel = schedule.kernels.at(name);
    KernelInfo& info = plan.kernels[i];
    info.calls = counter.calls(name);
    add_phase(info, time_parts(info, kernel, program.nodes, options.machine));
    add_phase(info, time_joins(kernel));
  }
  return plan;
}

}  // namespace

Plan simulate(const ir::Program& lowered, const Options& options) {
  Options alone = options;
  alone.machine.threads = 1;
  alone.machine.library_threads = 1;
  Plan plan = estimated_plan(lowered, options);
  const int threads = options.machine.threads;
  const double one_thread_seconds = threads == 1 ? plan.seconds() : estimated_plan(lowered, alone).seconds();
  plan.simulation = {.threads = threads, .one_thread_seconds = one_thread_seconds};
  return plan;
}

}  // namespace graft::scheduler
