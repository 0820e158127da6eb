#include <algorithm>
#include <set>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/runtime/forks.h"
#include "framework/tensor/detail/free_unreachable.h"
#include "framework/tensor/detail/mentions.h"
#include "framework/tensor/detail/stored_memory.h"
#include "framework/tensor/run/routine_state.h"

namespace graft {
namespace {

using detail::Field;
using detail::Internals;

Binding as_output(Binding binding) {
  binding.is_output = true;
  return binding;
}

// Those of inputs that the routine does not read count too, so that one set of sizes serves all routines.
std::set<std::string> size_names(const detail::GraphState& graph, const detail::Gathered& gathered) {
  const std::scoped_lock lock(graph.solving);
  detail::Mentions mentions;
  mentions.add(gathered);
  for (const auto& [name, id] : graph.names) {
    if (graph.tensors[id].kind == TensorKind::input) mentions.tensors.push_back(id);
  }
  std::set<std::string> names = mentions.symbols;
  const auto add = [&](const Size& size) {
    for (const std::string& name : size.symbols()) names.insert(name);
  };
  for (const detail::TensorId id : mentions.tensors) {
    mentions.shapes.push_back(graph.tensors[id].shape);
    for (const Requirement& requirement : graph.tensors[id].requirements) {
      add(requirement.left);
      add(requirement.right);
    }
  }
  for (const shape::ShapeId id : mentions.shapes) {
    const OpenShape& shape = graph.solver.known(id);
    if (shape.is_closed()) std::ranges::for_each(shape.closed().sizes(), add);
  }
  return names;
}

void require_size(const detail::GraphState& graph, const detail::Gathered& gathered,
                  const std::string& name) {
  const std::set<std::string> names = size_names(graph, gathered);
  if (names.contains(name)) return;
  throw Error(
      text("the routine has no size '", name, "'; it has ", names.empty() ? "none" : join(names, ", ")));
}

// What the graph's routines share is made by the first of them, and goes with the last.
template <class Shared, class... Arguments>
std::shared_ptr<Shared> join_or_make(std::weak_ptr<Shared>& existing, const Arguments&... arguments) {
  std::shared_ptr<Shared> shared = existing.lock();
  if (shared == nullptr) existing = shared = std::make_shared<Shared>(arguments...);
  return shared;
}

}  // namespace

Binding output_to(const Tensor& result, std::span<float> memory) { return as_output({result, memory}); }
Binding output_to(const Tensor& result, std::span<int32_t> memory) { return as_output({result, memory}); }
Binding output_to(const Tensor& result, std::span<int64_t> memory) { return as_output({result, memory}); }
Binding output_to(const Tensor& result, std::span<bool> memory) { return as_output({result, memory}); }

Routine::Routine(const Graph& graph, const Code& code, const CompileOptions& options) {
  const std::shared_ptr<detail::GraphState>& state = Internals::state(graph);
  const detail::Steps* steps = Internals::steps(code);
  if (steps != nullptr && Internals::state(code) != state) throw Error("the code belongs to another graph");
  if (!state->recordings.empty()) throw Error("a routine cannot be compiled while code is being written");
  if (options.max_plans == 0) throw Error("a routine needs room for at least one plan");
  free_unreachable(*state);
  const auto gathered = std::make_shared<const detail::Gathered>(
      gather(*state, steps != nullptr ? *steps : detail::Steps{}, options.keep));
  state->routines.emplace_back(gathered);
  state_ = std::make_unique<State>(state, gathered, options.backend.value_or(graph.options().backend),
                                   options.precision.value_or(graph.options().precision), options.max_plans,
                                   join_or_make(state->budget, *state), join_or_make(state->arena));
  state_->budget->count_routines();
  state_->spares_first_sizes = !options.round_sizes.has_value();
  if (options.round_sizes.value_or(true) && state_->backend != Backend::interpreter)
    state_->rounding = std::make_shared<const detail::SizeRounding>(*state, *gathered);
  if (state_->backend != Backend::interpreter) state_->split = split_off_fixed_end(*state, *gathered);
}

Routine::Routine(std::unique_ptr<State> state) : state_(std::move(state)) {}
Routine::Routine(Routine&&) noexcept = default;
Routine& Routine::operator=(Routine&&) noexcept = default;
Routine::~Routine() = default;

Routine::State& Routine::state() const {
  if (state_ == nullptr) throw Error("a routine is used after it was moved from");
  return *state_;
}

Routine Routine::clone() const {
  return Routine(std::make_unique<State>(state().graph, state().gathered, state().backend, state().precision,
                                         state().max_plans, state().budget, std::make_shared<detail::Arena>(),
                                         state().rounding, state().spares_first_sizes, state().split));
}

SizeValues Routine::State::sizes_or_last(const SizeValues& sizes) const {
  SizeValues all = plans.empty() ? SizeValues{} : plans.front().sizes();
  for (const auto& [name, value] : sizes) {
    if (!all.contains(name)) require_size(*graph, *gathered, name);
    if (value < 0) throw Error(text("the size '", name, "' cannot be ", value));
    all[name] = value;
  }
  return all;
}

void Routine::State::throw_exact_error(const detail::Specialised& failed, Bindings bindings) const {
  if (!failed.is_padded()) return;
  detail::Specialised exact(*graph, *gathered, failed.sizes(), compile_options());
  exact.rehearse(bindings, {});
}

void Routine::State::run_plan(const detail::RunMemory& memory, Bindings bindings) {
  try {
    plans.front().run(memory, bindings);
  } catch (const Error&) {
    throw_exact_error(plans.front(), bindings);
    throw;
  }
}

int64_t Routine::prepare(Bindings bindings) {
  State& state = this->state();
  const runtime::ForkDelay takes_locks;
  state.has_results = false;
  state.find_plan(infer_sizes(*state.graph, bindings));
  state.drop_old_plans();
  return state.plans.front().run_bytes();
}

MemoryUse Routine::memory_use() const {
  return state().budget->use_with(state().plans.empty() ? 0 : state().plans.front().run_bytes());
}

void Routine::release_memory() {
  const detail::ArenaShare::Turn turn = state().arena.take_turn();
  state().arena.resize(0);
  state().budget->start_anew();
}

void Routine::run(Bindings bindings) {
  State& state = this->state();
  state.has_results = false;
  try {
    require_same_frozen(*state.graph, state.gathered->frozen);
    bindings = state.overlaps.resolve(bindings, state.results);
    const detail::ArenaShare::Turn turn = state.arena.take_turn();
    state.choose_plan(bindings);
    const detail::RunMemory memory{.arena = state.arena.buffer(), .results = state.results};
    if (state.graph->options.checked) memory.poison();
    for (const detail::TensorId id : state.gathered->written) advance_version(*state.graph, id);
    state.run_plan(memory, bindings);
  } catch (...) {
    state.drop_old_plans();
    if (state.graph->options.replicas->size() > 1) state.graph->options.replicas->abandon();
    throw;
  }
  state.drop_old_plans();
  state.has_results = true;
}

Routine::State::Result Routine::State::result(const Tensor& tensor, Field field) {
  const detail::TensorId id = graph->id_of(tensor);
  if (graph->tensors[id].stored != nullptr) {
    const std::span<std::byte> bytes = graph->memory(id, field);
    return {.data = bytes.data(), .count = bytes.size() / size_of(tensor.type())};
  }
  const auto name = [&] { return text(field == Field::grad ? "the gradient of " : "", graph->describe(id)); };
  if (!has_results) throw Error(text(name(), " cannot be read: the routine has not finished a run"));
  detail::Specialised& plan = plans.front();
  const auto found = plan.lowered().nodes.find({id, field});
  if (found == plan.lowered().nodes.end()) throw Error(text("this routine does not compute ", name()));
  const ir::Node& node = plan.lowered().program.nodes[found->second];
  if (node.storage != ir::Storage::output && node.storage != ir::Storage::input) {
    throw Error(text(name(), " does not stay in memory: list the tensor in CompileOptions::keep"));
  }
  return {.data = plan.address(found->second), .count = static_cast<size_t>(plan.elements(found->second))};
}

std::span<const float> Routine::floats(const Tensor& tensor) const {
  state().graph->require_type(state().graph->id_of(tensor), ElementType::f32);
  const auto [data, count] = state().result(tensor, Field::value);
  return {static_cast<const float*>(data), count};
}

std::span<const int32_t> Routine::integers(const Tensor& tensor) const {
  state().graph->require_type(state().graph->id_of(tensor), ElementType::i32);
  const auto [data, count] = state().result(tensor, Field::value);
  return {static_cast<const int32_t*>(data), count};
}

std::span<const int64_t> Routine::integers64(const Tensor& tensor) const {
  state().graph->require_type(state().graph->id_of(tensor), ElementType::i64);
  const auto [data, count] = state().result(tensor, Field::value);
  return {static_cast<const int64_t*>(data), count};
}

std::vector<int64_t> Routine::read_integers(const Tensor& tensor) const {
  if (holds_floats(tensor.type()))
    throw Error(text(state().graph->describe(state().graph->id_of(tensor)), " holds floats"));
  const auto [data, count] = state().result(tensor, Field::value);
  return read_elements<int64_t>(tensor.type(), data, static_cast<int64_t>(count));
}

std::vector<float> Routine::read(const Tensor& tensor) const {
  if (state().graph->tensors[state().graph->id_of(tensor)].stored != nullptr) return tensor.read();
  const auto [data, count] = state().result(tensor, Field::value);
  return read_elements<float>(tensor.type(), data, static_cast<int64_t>(count));
}

std::vector<float> Routine::read_grad(const Tensor& tensor) const {
  const auto [data, count] = state().result(tensor, Field::grad);
  const std::span values(static_cast<const float*>(data), count);
  return {values.begin(), values.end()};
}

double Routine::item(const Tensor& tensor) const {
  const auto [data, count] = state().result(tensor, Field::value);
  if (count != 1) throw Error(text('\'', tensor.name(), "' has ", count, " elements, not one"));
  return read_element(tensor.type(), data);
}

std::vector<int64_t> Routine::dims(const Tensor& tensor) const {
  return tensor.shape().dims(state().sizes_or_last({}));
}

std::string Routine::to_string(const Tensor& tensor) const {
  const auto format = [&](auto values) {
    Shape shape = tensor.shape();
    for (Row* row : {&shape.batch, &shape.input, &shape.output}) {
      for (Axis& axis : *row) axis.size = axis.size.evaluate(state().sizes_or_last({}));
    }
    return format_tensor(tensor.name(), shape, values);
  };
  return holds_floats(tensor.type()) ? format(read(tensor)) : format(read_integers(tensor));
}

std::vector<float> evaluate(const Tensor& tensor, Bindings bindings) {
  Routine routine(tensor.graph(), {}, {.keep = {tensor}});
  routine.run(bindings);
  return routine.read(tensor);
}

}  // namespace graft
