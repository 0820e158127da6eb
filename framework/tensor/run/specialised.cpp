#include "framework/tensor/run/specialised.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "framework/base/standard_floats.h"
#include "framework/cpu/backend.h"
#include "framework/runtime/overrun_guard.h"
#include "framework/runtime/sanitizer.h"
#include "framework/schedule/allocator.h"
#include "framework/schedule/schedule_program.h"

namespace graft::detail {

Specialised::Specialised(GraphState& state, const Gathered& gathered, SizeValues sizes,
                         const std::optional<scheduler::Options>& options, const SizeRounding* rounding)
    : state_(state),
      sizes_(std::move(sizes)),
      lowered_(rounding != nullptr ? rounding->lower(sizes_) : lower(state, gathered, sizes_)) {
  ir::Program& program = lowered_.program;
  if (!options || options->is_interpreted) {
    scheduler::prepare_for_interpreter(program, options.value_or(scheduler::Options{}));
    return;
  }
  scheduler::run_passes(program, *options);
  kept_weights_.emplace(state, lowered_, *options);
  executable_.emplace(program, scheduler::schedule_program(program, *options), cpu::backend(),
                      state.options.replicas.get());
  bind_stored();
  bytes_to_save_ = options->bytes_to_save;
  place_results();
  if (!lowered_.padded_sizes.empty()) padded_.emplace(lowered_, *executable_).set_sizes(sizes_);
}

void Specialised::set_sizes(SizeValues sizes) {
  sizes_ = std::move(sizes);
  if (padded_) padded_->set_sizes(sizes_);
}

// A tensor that only lends its name to a node may get its memory here, while other threads plan too.
void Specialised::bind_stored() {
  const std::scoped_lock lock(state_.solving);
  for (const auto& [node, memory] : stored_nodes(state_, lowered_)) executable_->address(node) = memory;
}

void Specialised::place_results() {
  const ir::Nodes& nodes = lowered_.program.nodes;
  scheduler::Allocator allocator;
  for (const ir::NodeId node : nodes.ids()) {
    if (nodes[node].storage == ir::Storage::output)
      result_offsets_.emplace_back(node, allocator.take(nodes[node].bytes()));
  }
  result_bytes_ = allocator.end();
}

int64_t Specialised::arena_bytes() const {
  return std::max(executable_ ? executable_->arena_bytes() : 0, end_ != nullptr ? end_->arena_bytes() : 0);
}

Plan Specialised::plan() const {
  Plan plan = executable_ ? executable_->plan() : Plan{};
  plan.arena_bytes = run_bytes();
  return plan;
}

void Specialised::keep_only_what_runs() {
  executable_->drop_descriptions();
  for (ir::Statement& statement : lowered_.program.code) {
    auto* const function = statement.as<ir::Function>();
    if (function != nullptr && function->is_kernel) function->body = ir::Code();
  }
}

void Specialised::end_with(std::shared_ptr<Specialised> end) {
  end_ = std::move(end);
  for (const auto& [key, node] : end_->lowered_.nodes) {
    if (end_->lowered_.program.nodes[node].storage != ir::Storage::temporary)
      shared_with_end_.emplace_back(lowered_.nodes.at(key), node);
  }
}

void Specialised::use_copies() {
  for (const auto& [node, memory] : stored_nodes(state_, lowered_)) {
    runtime::Buffer& copy = own_[node];
    copy = runtime::Buffer(lowered_.program.nodes[node].bytes(), "a copy of a stored tensor");
    std::memcpy(copy.data(), memory, static_cast<size_t>(copy.size()));
    executable_->address(node) = copy.data();
  }
}

void Specialised::bind(const RunMemory& given, Bindings bindings, Outputs outputs) {
  for (const auto& [node, place] : displaced_) executable_->address(node) = place;
  displaced_.clear();
  if (executable_) executable_->attach(given.arena.data());
  for (const auto& [node, offset] : result_offsets_)
    executable_->address(node) = given.results.data() + offset;
  for (const Binding& binding : bindings) {
    if (binding.is_output && outputs == Outputs::left_alone) continue;
    const TensorId id = Internals::id(binding.tensor);
    // The verifier sees to it that inputs are only read.
    void* const memory =
        binding.number ? numbers_.fill(state_, id, *binding.number) : const_cast<void*>(binding.data);
    const auto found = lowered_.nodes.find({id, Field::value});
    if (!executable_ || found == lowered_.nodes.end()) continue;
    if (has_padding(found->second)) {
      if (!binding.is_output) padded_->copy_in(found->second, memory);
      continue;
    }
    void* const usual = std::exchange(executable_->address(found->second), memory);
    if (binding.is_output || binding.number) displaced_.emplace_back(found->second, usual);
  }
}

void Specialised::run(const RunMemory& memory, Bindings bindings) {
  bind(memory, bindings, Outputs::written);
  numbers_.publish(state_, bindings);
  if (!executable_) return interpret(bindings);
  const auto lock = kept_weights_->provide(*executable_);
  execute(memory);
  if (end_ != nullptr) execute_end(memory);
  if (padded_) copy_padded_outputs(bindings);
  numbers_.publish(state_, bindings);  // The code may have assigned to them.
}

void Specialised::copy_padded_outputs(Bindings bindings) const {
  for (const Binding& binding : bindings) {
    if (!binding.is_output) continue;
    const ir::NodeId node = lowered_.nodes.at({Internals::id(binding.tensor), Field::value});
    if (has_padding(node)) padded_->copy_out(node, const_cast<void*>(binding.data));
  }
}

void Specialised::watch(const RunMemory& memory, Bindings bindings, const runtime::Observer& observer) {
  bind(memory, bindings, Outputs::left_alone);
  const auto lock = kept_weights_->provide(*executable_);
  executable_->run(&observer);
}

void Specialised::rehearse(Bindings bindings, const runtime::Observer& observer) {
  use_copies();
  const runtime::Buffer arena(arena_bytes(), "the arena of a run on copies");
  const runtime::Buffer results(result_bytes(), "the results of a run on copies");
  watch({.arena = arena, .results = results}, bindings, observer);
}

void Specialised::execute(const RunMemory& memory) {
  if (!state_.options.checked || runtime::is_sanitized) return executable_->run();
  const auto watch_ends = [&](const ir::Function& kernel, bool has_run, void* const* addresses) {
    for (const runtime::Buffer* buffer : {&memory.arena, &memory.results}) {
      const runtime::OverrunGuard guard(lowered_.program.nodes,
                                        {buffer->data(), static_cast<size_t>(buffer->size())});
      guard.watch(kernel, has_run, addresses);
    }
  };
  const runtime::Observer guarding{.on_kernel = watch_ends};
  executable_->run(&guarding);
}

// The start's temporaries are dead by now, so the end has the arena to itself.
void Specialised::execute_end(const RunMemory& memory) {
  runtime::Executable& end = *end_->executable_;
  end.attach(memory.arena.data());
  for (const auto& [here, there] : shared_with_end_) end.address(there) = executable_->address(here);
  end_->execute(memory);
}

void Specialised::interpret(Bindings bindings) {
  const StandardFloats standard;
  const ir::Nodes& nodes = lowered_.program.nodes;
  ir::PerNode<runtime::Values> memory = interpreter_memory(state_, lowered_, bindings);
  runtime::interpret(lowered_.program, memory, runtime::Arithmetic::f32, state_.options.replicas.get());
  // Other threads may be reading the weights that the code only reads, or widening them.
  std::set<ir::NodeId> only_read;
  for (const auto& [id, weight] : lowered_.weights) only_read.insert(weight.node);
  for (const auto& [node, stored] : stored_nodes(state_, lowered_)) {
    if (!only_read.contains(node)) runtime::narrow(nodes[node], memory[node], stored);
  }
  for (const ir::NodeId node : nodes.ids()) {
    if (nodes[node].storage != ir::Storage::output && nodes[node].storage != ir::Storage::input) continue;
    own_[node] = runtime::Buffer(nodes[node].bytes(), "a result");
    runtime::narrow(nodes[node], memory[node], own_[node].data());
  }
  for (const Binding& binding : bindings) {
    if (!binding.is_output) continue;
    const ir::NodeId node = lowered_.nodes.at({Internals::id(binding.tensor), Field::value});
    runtime::narrow(nodes[node], memory[node], const_cast<void*>(binding.data));
  }
}

const void* Specialised::address(ir::NodeId node) {
  if (has_padding(node)) return padded_->real_rows(node);
  return executable_ ? executable_->address(node) : own_.at(node).data();
}

int64_t Specialised::elements(ir::NodeId node) const {
  return has_padding(node) ? padded_->real_elements(node) : lowered_.program.nodes[node].elements();
}

}  // namespace graft::detail
