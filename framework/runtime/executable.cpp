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
  // Lifted code starts with its functions.
  while (!main_.empty() && main_.front().as<ir::Function>() != nullptr) {
    add_function(std::get<ir::Function>(main_.front()));
    main_ = main_.subspan(1);
  }
  std::set<ir::NodeId> seen;
  add_kernels(main_, schedule, seen);
  lay_out_workspaces();
  team_.emplace(backend, workspaces_.size());
  find_stretches();
}

void Executable::add_function(const ir::Function& function) {
  Callable& callable = callables_[function.name];
  callable.function = &function;
  callable.closure.callable = &callable;
  if (!function.is_kernel) callable.frames.resize(static_cast<size_t>(function.max_depth));
  address(function.name) = &callable.closure;
}

// In the order in which a reader of the code meets them.
void Executable::add_kernels(std::span<const ir::Statement> code, ProgramSchedule& schedule,
                             std::set<ir::NodeId>& seen) {
  const auto add = [&](const ir::NodeId& node) {
    const auto found = callables_.find(node);
    if (found == callables_.end() || !seen.insert(node).second) return;
    Callable& callable = found->second;
    if (!callable.function->is_kernel) return add_kernels(callable.function->body, schedule, seen);
    kernel_of(callable, schedule);
  };
  for (const ir::Statement& statement : code) ir::iter(statement, add);
}

// Makes it if it is not there yet.
Kernel& Executable::kernel_of(Callable& callable, ProgramSchedule& schedule) {
  if (callable.kernel != nullptr) return *callable.kernel;
  const ir::NodeId name = callable.function->name;
  if (const auto found = schedule.twins.find(name); found != schedule.twins.end()) {
    const Twin& twin = found->second;
    Kernel& original = kernel_of(callables_.at(twin.original), schedule);
    original.drop_info();  // A plan with twins is never shown.
    kernels_.emplace_back(original).rename(twin.renaming);
  } else {
    kernels_.emplace_back(std::move(schedule.kernels.at(name)), nodes_, backend_, stages_);
  }
  callable.kernel_number = kernels_.size() - 1;
  callable.kernel = &kernels_.back();
  return *callable.kernel;
}

// A thread has the same workspace in every kernel. So no other touches it first, or draws it into its cache.
void Executable::lay_out_workspaces() {
  std::vector<int64_t> bytes;
  for (const Kernel& kernel : kernels_) {
    bytes.resize(std::max(bytes.size(), kernel.parts()));
    for (size_t part = 0; part < kernel.parts(); ++part)
      bytes[part] = std::max(bytes[part], kernel.workspace_bytes());
  }
  workspace_offsets_ = {0};
  for (const int64_t each : bytes) workspace_offsets_.push_back(workspace_offsets_.back() + each);
  workspaces_.resize(bytes.size());
}

void Executable::add_needs(const ir::Statement& statement, Needs& needs, std::set<ir::NodeId>& seen) const {
  ir::iter(statement, [&](const ir::NodeId& node) {
    const auto found = callables_.find(node);
    if (found == callables_.end() || !seen.insert(node).second) return;
    if (const Kernel* kernel = found->second.kernel) {
      needs.has_phases |= kernel->parts() > 1;
      needs.starts_threads |= kernel->starts_threads();
    } else {
      for (const ir::Statement& inner : found->second.function->body) add_needs(inner, needs, seen);
    }
  });
}

// The team gathers at the first phase, and stays until a library call wants threads of its own.
void Executable::find_stretches() {
  for (const ir::Statement& statement : main_) {
    Needs needs;
    std::set<ir::NodeId> seen;
    add_needs(statement, needs, seen);
    const bool had_team = !stretches_.empty() && stretches_.back().has_team;
    const bool has_team = (had_team || needs.has_phases) && !needs.starts_threads;
    if (stretches_.empty() || has_team != had_team) stretches_.push_back({.has_team = has_team});
    std::span<const ir::Statement>& code = stretches_.back().code;
    code = {code.empty() ? &statement : code.data(), code.size() + 1};
  }
}

Plan Executable::plan() const {
  Plan plan{.distinct_kernels = stages_.size(), .arena_bytes = arena_bytes()};
  for (const Kernel& kernel : kernels_) plan.kernels.push_back(kernel.info());
  return plan;
}

void Executable::drop_descriptions() {
  for (Kernel& kernel : kernels_) kernel.drop_info();
}

void Executable::attach(std::byte* arena) {
  if (arena == arena_) return;
  arena_ = arena;
  for (size_t part = 0; part < workspaces_.size(); ++part)
    workspaces_[part] = arena + memory_.bytes + workspace_offsets_[part];
  for (const ir::NodeId node : nodes_.ids()) {
    if (memory_.offsets[node] != MemoryPlan::nowhere) address(node) = arena + memory_.offsets[node];
  }
}

void Executable::run(const Observer* observer) {
  const FlushDenormals flush(backend_);
  const LibraryThreads one(1);
  const Forbidden values(arena_, memory_.bytes);
  observer_ = observer;
  for (const Stretch& stretch : stretches_) {
    if (stretch.has_team) {
      team_->lead([&] { run(stretch.code); });
    } else {
      run(stretch.code);
    }
  }
}

void Executable::run(std::span<const ir::Statement> code) {
  for (const ir::Statement& statement : code) {
    if (const auto* call = statement.as<ir::Call>()) {
      run(*call);
      if (sums_under_way_ > 0) replicas_->advance_sums();
    } else if (const auto* loop = statement.as<ir::Loop>()) {
      run(*loop);
    } else if (const auto* when = statement.as<ir::When>()) {
      run(*when);
    } else if (const auto* exchange = statement.as<ir::Exchange>()) {
      run(*exchange);
    } else {
      throw InternalError("a statement was left outside the kernels");
    }
  }
}

void Executable::run(const ir::Loop& loop) {
  for (int64_t i = 0; i < loop.count; ++i) {
    auto* const counter = static_cast<int32_t*>(address(loop.counter));
    allow(counter, sizeof(int32_t));
    *counter = static_cast<int32_t>(loop.reversed ? loop.count - 1 - i : i);
    run(loop.body);
  }
}

void Executable::run(const ir::When& when) {
  const void* const condition = address(when.condition);
  const ElementType type = nodes_[when.condition].type;
  allow(condition, size_of(type));
  if (read_element(type, condition) != 0) run(when.body);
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
  const bool is_watched = observer_ != nullptr && observer_->on_kernel;
  const bool is_timed = observer_ != nullptr && observer_->profile != nullptr;
  KernelInfo* const profile = is_timed ? &observer_->profile->at(callable.kernel_number) : nullptr;
  mark_values(allow);
  if (is_watched) observer_->on_kernel(*callable.function, /*has_run=*/false, addresses_.data());
  callable.kernel->run(
      {.team = *team_, .addresses = addresses_.data(), .workspaces = workspaces_, .profile = profile});
  if (is_watched) observer_->on_kernel(*callable.function, /*has_run=*/true, addresses_.data());
  mark_values(forbid);
}

// A partial application is put together in the closure.
void* Executable::address_of(const ir::Argument& argument, Closure& closure) {
  if (argument.bound.empty()) return address(argument.node);
  closure.callable = &callables_.at(argument.node);
  closure.bound.clear();
  for (const ir::NodeId each : argument.bound) closure.bound.push_back(address(each));
  return &closure;
}

// The call's arguments, then those that the callee has bound, then its locals.
void Executable::fill_frame(Frame& frame, const ir::Call& call, const Closure& callee) {
  frame.swapped.clear();
  frame.closures.resize(std::max(frame.closures.size(), call.arguments.size()));
  for (size_t i = 0; i < call.arguments.size(); ++i)
    frame.swapped.push_back(address_of(call.arguments[i], frame.closures[i]));
  frame.swapped.insert(frame.swapped.end(), callee.bound.begin(), callee.bound.end());

  const ir::Function& function = *callee.callable->function;
  const MemoryPlan::Frames& frames = memory_.frames.at(function.name);
  const auto depth = static_cast<int64_t>(callee.callable->depth);
  std::byte* const start = arena_ + frames.offset + depth * frames.bytes_each;
  for (const ir::NodeId local : function.locals) {
    const int64_t offset = memory_.offsets[local];
    frame.swapped.push_back(offset == MemoryPlan::nowhere ? start : start + offset);
  }
}

void Executable::swap_addresses(Frame& frame, const ir::Function& function) {
  auto other = frame.swapped.begin();
  for (const ir::NodeId parameter : function.parameters) std::swap(address(parameter), *other++);
  for (const ir::NodeId local : function.locals) std::swap(address(local), *other++);
}

void Executable::run(const ir::Call& call) {
  const Closure& callee = *static_cast<Closure*>(address(call.callee));
  Callable& callable = *callee.callable;
  if (callable.kernel != nullptr) return run_kernel(callable);
  const ir::Function& function = *callable.function;
  if (callable.depth == callable.frames.size()) throw_too_deep(nodes_, function.name, function.max_depth);

  Frame& frame = callable.frames[callable.depth];
  fill_frame(frame, call, callee);
  const auto leave = [&] {
    --callable.depth;
    swap_addresses(frame, function);
  };
  swap_addresses(frame, function);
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
