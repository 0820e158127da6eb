#include "framework/tensor/run/bind.h"

#include <algorithm>
#include <set>

#include "framework/base/error.h"

namespace graft::detail {
namespace {

std::optional<std::string> as_symbol(const Size& size) {
  const std::vector<std::string> symbols = size.symbols();
  return symbols.size() == 1 && size == Size::symbol(symbols[0]) ? std::optional(symbols[0]) : std::nullopt;
}

bool is_known(const Size& size, const SizeValues& sizes) {
  return std::ranges::all_of(size.symbols(), [&](const std::string& name) { return sizes.contains(name); });
}

void check_kind(const GraphState& state, const Binding& binding) {
  const TensorId id = state.id_of(binding.tensor);
  const TensorRecord& record = state.tensors[id];
  if (binding.number && record.kind != TensorKind::state) {
    throw Error(
        text(state.describe(id), " is bound to a number, which only state can be, such as a Graph::scalar"));
  }
  if (!binding.number && !binding.is_output && record.kind != TensorKind::input)
    throw Error(text(state.describe(id), " is bound, but is no input"));
  if (!binding.number && record.type != binding.type) {
    throw Error(text(state.describe(id), " takes ", kind_of_numbers(record.type), ", not ",
                     kind_of_numbers(binding.type)));
  }
}

// From the dims if there are any, and else from the number of elements if only one size is unknown.
void learn(const Sizes& axes, const Binding& binding, SizeValues& sizes) {
  for (size_t axis = 0; axis < std::min(axes.size(), binding.dims.size()); ++axis) {
    if (const auto name = as_symbol(axes[axis])) sizes.try_emplace(*name, binding.dims[axis]);
  }
  Sizes unknown;
  int64_t known = 1;
  for (const Size& size : axes) {
    if (is_known(size, sizes)) {
      known *= size.evaluate(sizes);
    } else {
      unknown.push_back(size);
    }
  }
  if (const auto name = unknown.size() == 1 && known > 0 ? as_symbol(unknown[0]) : std::nullopt)
    sizes[*name] = binding.count / known;
}

void check_fit(GraphState& state, const Binding& binding, const SizeValues& sizes) {
  const TensorId id = Internals::id(binding.tensor);
  const Shape shape = state.shape_of(id);
  const std::string input = text("the input ", state.describe(id), " of shape ", to_string(shape));
  if (!is_known(shape.elements(), sizes)) {
    throw Error(text(input, " has sizes that its ", binding.count,
                     " values do not tell: bind it with its dims, or bind the sizes"));
  }
  const std::vector<int64_t> dims = shape.dims(sizes);
  if (ir::product(dims) == binding.count && (binding.dims.empty() || std::ranges::equal(dims, binding.dims)))
    return;
  throw Error(text(input, " is [", join(dims, ","), "] in this run, but is bound to ", binding.count,
                   " values", binding.dims.empty() ? "" : text(" as [", join(binding.dims, ","), ']')));
}

}  // namespace

SizeValues infer_sizes(GraphState& state, Bindings bindings) {
  SizeValues sizes;
  std::vector<const Binding*> inputs;
  std::set<std::pair<TensorId, bool>> bound;
  for (const Binding& binding : bindings) {
    if (const auto name = as_symbol(binding.size)) {
      if (binding.count < 0) throw Error(text("the size '", *name, "' cannot be ", binding.count));
      if (const int64_t first = sizes.emplace(*name, binding.count).first->second; first != binding.count)
        throw Error(text("the size '", *name, "' is bound to both ", first, " and ", binding.count));
      continue;
    }
    if (!binding.size.is_number())
      throw Error(text("the size ", to_string(binding.size), " is bound, but only a plain symbol can be"));
    check_kind(state, binding);
    const TensorId id = Internals::id(binding.tensor);
    if (!bound.emplace(id, binding.is_output).second)
      throw Error(text(state.describe(id), " is bound twice"));
    if (!binding.number && !binding.is_output) inputs.push_back(&binding);
  }
  std::ranges::stable_partition(inputs, [](const Binding* input) { return !input->dims.empty(); });
  for (size_t before = -1; before != sizes.size();) {
    before = sizes.size();
    for (const Binding* input : inputs) learn(input->tensor.sizes(), *input, sizes);
  }
  for (const Binding* input : inputs) check_fit(state, *input, sizes);
  return sizes;
}

void require_inputs(const GraphState& state, const Lowered& lowered, Bindings bindings) {
  for (const auto& [key, node] : lowered.nodes) {
    const auto binds_it = [&](const Binding& binding) {
      return !binding.is_output && Internals::id(binding.tensor) == key.first;
    };
    if (lowered.program.nodes[node].storage == ir::Storage::input &&
        std::ranges::none_of(bindings, binds_it)) {
      throw Error(text("the input ", state.describe(key.first), " is not bound"));
    }
  }
}

void check_outputs(const GraphState& state, const Lowered& lowered, Bindings bindings) {
  for (const Binding& binding : bindings) {
    if (!binding.is_output) continue;
    const TensorId id = Internals::id(binding.tensor);
    const std::string output = text("the output ", state.describe(id));
    if (state.tensors[id].kind != TensorKind::computed)
      throw Error(text(output, " is an input or a stored tensor, which no run computes"));
    const auto found = lowered.nodes.find({id, Field::value});
    if (found == lowered.nodes.end() || lowered.program.nodes[found->second].storage != ir::Storage::output)
      throw Error(
          text(output, " is no result of this routine: compile it, or list it in CompileOptions::keep"));
    const int64_t elements = lowered.program.nodes[found->second].elements();
    if (elements != binding.count)
      throw Error(text(output, " has ", elements, " elements in this run, but is bound to ", binding.count));
  }
}

std::vector<External> stored_nodes(GraphState& state, const Lowered& lowered) {
  std::vector<External> stored;
  for (const auto& [key, node] : lowered.nodes) {
    if (state.tensors[key.first].stored != nullptr)
      stored.push_back({node, state.memory(key.first, key.second).data()});
  }
  return stored;
}

ir::PerNode<runtime::Values> interpreter_memory(GraphState& state, const Lowered& lowered,
                                                Bindings bindings) {
  const ir::Nodes& nodes = lowered.program.nodes;
  ir::PerNode<runtime::Values> memory(nodes.size());
  for (const auto& [node, stored] : stored_nodes(state, lowered))
    memory[node] = runtime::widen(nodes[node], stored);
  for (const Binding& binding : bindings) {
    const auto found = lowered.nodes.find({Internals::id(binding.tensor), Field::value});
    if (found == lowered.nodes.end() || binding.is_output) continue;
    runtime::Values& values = memory[found->second];
    values = binding.number ? runtime::Values(values.size(), static_cast<float>(*binding.number))
                            : runtime::widen(nodes[found->second], binding.data);
    if (binding.number && holds_integers(nodes[found->second].type))
      std::ranges::fill(values, *binding.number);
  }
  return memory;
}

}  // namespace graft::detail
