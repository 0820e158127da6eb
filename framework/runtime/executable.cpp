#include "framework/runtime/executable.h"

#include <algorithm>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/base/standard_floats.h"
#include "framework/ir/visit.h"
#include "framework/runtime/denormals.h"
#include "framework/runtime/faults.h"
#include "framework/runtime/sanitizer.h"
#include "framework/runtime/threads.h"

namespace graft::runtime {

Executable::Executable(const ir::Program& program, ProgramSchedule schedule, const Backend& backend,
                       Communicator* replicas)
    : nodes_(program.nodes),
      main_(program.code),
      memory_(std::move(schedule.memory)),
      backend_(backend),
      replicas_(replicas),
      stages_(backend),
      addresses_(nodes_.size()) {
  const StandardFloats standard;
  for (; !main_.empty() && main_.front().as<ir::Function>() != nullptr; main_ = main_.subspan(1)) {
    const auto& function = std::get<ir::Function>(main_.front());
    Callable& callable = callables_[function.name];
    callable.function = &function;
    callable.closure.callable = &callable;
    if (!function.is_kernel) callable.frames.resize(static_cast<size_t>(function.max_depth));
    address(function.name) = &callable.closure;
  }
  std::set<ir::NodeId> seen;
  add_kernels(main_, schedule, seen);
}

// In the order in which a reader of the code meets them.
void Executable::add_kernels(std::span<const ir::Statement> code, ProgramSchedule& schedule,
                             std::set<ir::NodeId>& seen) {
  const auto add = [&](const ir::NodeId& node) {
    const auto found = callables_.find(node);
    if (found == callables_.end() || !seen.insert(node).second) return;
    Callable& callable = found->second;
    if (!callable.function->is_kernel) return add_kernels(callable.function->body, schedule, seen);
    callable.kernel_number = kernels_.size();
    callable.kernel =
        &kernels_.emplace_back(std::move(schedule.kernels.at(node)), nodes_, backend_, stages_, forks_);
    workspace_bytes_ = std::max(workspace_bytes_, callable.kernel->workspace_bytes());
  };
  for (const ir::Statement& statement : code) ir::iter(statement, add);
}

Plan Executable::plan() const {
  Plan plan{.distinct_kernels = stages_.size(), .arena_bytes = arena_bytes()};
  for (const Kernel& kernel : kernels_) plan.kernels.push_back(kernel.info());
  return plan;
}

void Executable::attach(std::byte* arena) {
  if (arena == arena_) return;
  arena_ = arena;
  for (const ir::NodeId node : nodes_.ids()) {
    if (memory_.offsets[node] != MemoryPlan::nowhere) address(node) = arena + memory_.offsets[node];
  }
}

void Executable::run(const Observer* observer) {
  const FlushDenormals flush(backend_);
  const LibraryThreads one(1);
  const Forbidden values(arena_, memory_.bytes);
  observer_ = observer;
  run(main_);
}

void Executable::run(std::span<const ir::Statement> code) {
  for (const ir::Statement& statement : code) {
    if (const auto* call = statement.as<ir::Call>()) {
      run(*call);
      if (sums_under_way_ > 0) replicas_->advance_sums();
    } else if (const auto* loop = statement.as<ir::Loop>()) {
      for (int64_t i = 0; i < loop->count; ++i) {
        allow(address(loop->counter), sizeof(int32_t));
        *static_cast<int32_t*>(address(loop->counter)) =
            static_cast<int32_t>(loop->reversed ? loop->count - 1 - i : i);
        run(loop->body);
      }
    } else if (const auto* when = statement.as<ir::When>()) {
      const void* condition = address(when->condition);
      const ElementType type = nodes_[when->condition].type;
      allow(condition, size_of(type));
      if (read_element(type, condition) != 0) run(when->body);
    } else if (const auto* exchange = statement.as<ir::Exchange>()) {
      run(*exchange);
    } else {
      throw InternalError("a statement was left outside the kernels");
    }
  }
}

void Executable::run(const ir::Exchange& exchange) {
  const auto bytes = [&](ir::NodeId node) {
    return std::span(static_cast<std::byte*>(address(node)), static_cast<size_t>(nodes_[node].bytes()));
  };
  for (const ir::NodeId node : {exchange.source, exchange.buffer}) allow(address(node), nodes_[node].bytes());
  switch (exchange.kind) {
    case ir::Exchange::Kind::gather:
      return replicas_->all_gather(bytes(exchange.source), bytes(exchange.buffer));
    case ir::Exchange::Kind::start_sum:
      ++sums_under_way_;
      return replicas_->start_sum({static_cast<float*>(address(exchange.buffer)),
                                   static_cast<size_t>(nodes_[exchange.buffer].elements())});
    case ir::Exchange::Kind::finish_sum:
      --sums_under_way_;
      return replicas_->finish_sum();
  }
}

// A kernel's parameters are the very nodes that it captured, so there is nothing to bind.
void Executable::run_kernel(Callable& callable) {
  std::byte* const workspace = arena_ + memory_.bytes;
  // Under AddressSanitizer, the kernel's own values are all that it may touch in the arena.
  const auto mark_values = [&](void (*mark)(const void*, int64_t)) {
    if (!is_sanitized) return;
    for (const ir::NodeId node : callable.function->parameters) {
      if (address(node) >= arena_ && address(node) < workspace) mark(address(node), nodes_[node].bytes());
    }
  };
  const auto report = [&](bool has_run) {
    if (observer_ != nullptr && observer_->on_kernel)
      observer_->on_kernel(*callable.function, has_run, addresses_.data());
  };
  const bool is_timed = observer_ != nullptr && observer_->profile != nullptr;
  mark_values(allow);
  report(false);
  callable.kernel->run(addresses_.data(), workspace,
                       is_timed ? &observer_->profile->at(callable.kernel_number) : nullptr);
  report(true);
  mark_values(forbid);
}

void Executable::run(const ir::Call& call) {
  const Closure& callee = *static_cast<Closure*>(address(call.callee));
  Callable& callable = *callee.callable;
  if (callable.kernel != nullptr) return run_kernel(callable);
  const ir::Function& function = *callable.function;
  if (callable.depth == callable.frames.size()) throw_too_deep(nodes_, function.name, function.max_depth);

  Frame& frame = callable.frames[callable.depth];
  frame.swapped.clear();
  frame.closures.resize(std::max(frame.closures.size(), call.arguments.size()));
  for (const auto& [node, bound] : call.arguments) {
    Closure& partial = frame.closures[frame.swapped.size()];
    frame.swapped.push_back(bound.empty() ? address(node) : &partial);
    if (bound.empty()) continue;
    partial.callable = &callables_.at(node);
    partial.bound.clear();
    for (const ir::NodeId each : bound) partial.bound.push_back(address(each));
  }
  frame.swapped.insert(frame.swapped.end(), callee.bound.begin(), callee.bound.end());
  const auto [first_frame, frame_bytes] = memory_.frames.at(function.name);
  std::byte* const start = arena_ + first_frame + static_cast<int64_t>(callable.depth) * frame_bytes;
  for (const ir::NodeId local : function.locals)
    frame.swapped.push_back(start + std::max<int64_t>(memory_.offsets[local], 0));

  const auto swap_addresses = [&] {
    auto other = frame.swapped.begin();
    for (const ir::NodeId parameter : function.parameters) std::swap(address(parameter), *other++);
    for (const ir::NodeId local : function.locals) std::swap(address(local), *other++);
  };
  const auto leave = [&] {
    --callable.depth;
    swap_addresses();
  };
  swap_addresses();
  ++callable.depth;
  try {
    run(function.body);
  } catch (...) {
    leave();
    throw;
  }
  leave();
}

}  // namespace graft::runtime
