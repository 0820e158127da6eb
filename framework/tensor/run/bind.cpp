#include "framework/tensor/run/bind.h"

#include <algorithm>
#include <set>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/tensor/detail/stored_memory.h"

namespace graft::detail {
namespace {

// "n" for the size n, and nothing for 2 * n or 7.
std::optional<std::string> as_symbol(const Size& size) {
  const std::vector<std::string> symbols = size.symbols();
  if (symbols.size() != 1 || size != Size::symbol(symbols[0])) return std::nullopt;
  return symbols[0];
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
    if (is_narrow(record.type) && record.type != ElementType::boolean) {
      throw Error(text(state.describe(id), " holds ", to_string(record.type),
                       ", which cannot be bound: cast it to ", to_string(arithmetic_type(record.type)),
                       ", or read it after the run"));
    }
    const bool are_of_one_kind = holds_floats(record.type) == holds_floats(binding.type);
    const auto name = [&](ElementType type) {
      return are_of_one_kind ? to_string(type) : kind_of_numbers(type);
    };
    throw Error(text(state.describe(id), " takes ", name(record.type), ", not ", name(binding.type)));
  }
}

// Adds the sizes that one input tells: from its dims if there are any, and else from the number of elements
// if only one size is unknown.
void learn(const Sizes& axes, const Binding& binding, SizeValues& sizes) {
  for (size_t axis = 0; axis < std::min(axes.size(), binding.dims.size()); ++axis) {
    if (const auto name = as_symbol(axes[axis])) sizes.try_emplace(*name, binding.dims[axis]);
  }
  Sizes unknown;
  int64_t known_elements = 1;
  for (const Size& size : axes) {
    if (is_known(size, sizes)) {
      known_elements *= size.evaluate(sizes);
    } else {
      unknown.push_back(size);
    }
  }
  if (unknown.size() != 1 || known_elements <= 0) return;
  if (const auto name = as_symbol(unknown[0])) sizes[*name] = binding.count / known_elements;
}

void bind_size(const Binding& binding, SizeValues& sizes) {
  const std::optional<std::string> name = as_symbol(binding.size);
  if (!name)
    throw Error(text("the size ", to_string(binding.size), " is bound, but only a plain symbol can be"));
  if (binding.count < 0) throw Error(text("the size '", *name, "' cannot be ", binding.count));
  const int64_t first = sizes.emplace(*name, binding.count).first->second;
  if (first != binding.count)
    throw Error(text("the size '", *name, "' is bound to both ", first, " and ", binding.count));
}

void check_fit(GraphState& state, const Binding& binding, const SizeValues& sizes) {
  const TensorId id = Internals::id(binding.tensor);
  const Shape shape = state.shape_of(id);
  const auto input = [&] { return text("the input ", state.describe(id), " of shape ", to_string(shape)); };
  if (!is_known(shape.elements(), sizes)) {
    throw Error(text(input(), " has sizes that its ", binding.count,
                     " values do not tell: bind it with its dims, or bind the sizes"));
  }
  const std::vector<int64_t> dims = shape.dims(sizes);
  const bool dims_agree = binding.dims.empty() || std::ranges::equal(dims, binding.dims);
  if (dims_agree && ir::product(dims) == binding.count) return;
  throw Error(text(input(), " is [", join(dims, ","), "] in this run, but is bound to ", binding.count,
                   " values", binding.dims.empty() ? "" : text(" as [", join(binding.dims, ","), ']')));
}

}  // namespace

SizeValues infer_sizes(GraphState& state, Bindings bindings) {
  SizeValues sizes;
  std::vector<const Binding*> inputs;
  std::set<std::pair<TensorId, bool>> bound;
  for (const Binding& binding : bindings) {
    if (!binding.size.is_number()) {
      bind_size(binding, sizes);
      continue;
    }
    check_kind(state, binding);
    const TensorId id = Internals::id(binding.tensor);
    if (!bound.emplace(id, binding.is_output).second)
      throw Error(text(state.describe(id), " is bound twice"));
    if (!binding.number && !binding.is_output) inputs.push_back(&binding);
  }
  // What one input tells may let another tell more. Those with dims tell the most, so they go first.
  std::ranges::stable_partition(inputs, [](const Binding* input) { return !input->dims.empty(); });
  size_t known_before = 0;
  do {
    known_before = sizes.size();
    for (const Binding* input : inputs) learn(input->tensor.sizes(), *input, sizes);
  } while (sizes.size() > known_before);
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

void check_outputs(GraphState& state, const Lowered& lowered, const SizeValues& sizes, Bindings bindings) {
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
    const int64_t elements = ir::product(state.shape_of(id).dims(sizes));
    if (elements != binding.count)
      throw Error(text(output, " has ", elements, " elements in this run, but is bound to ", binding.count));
  }
}

std::vector<External> stored_nodes(GraphState& state, const Lowered& lowered) {
  std::vector<External> stored;
  for (const auto& [key, node] : lowered.nodes) {
    const auto [id, field] = key;
    if (state.tensors[id].stored == nullptr) continue;
    const bool is_narrow = lowered.program.nodes[node].type != state.tensors[id].type;
    const std::span<std::byte> memory =
        is_narrow ? narrow_memory(state, id, *lowered.weights.at(id).narrow) : state.memory(id, field);
    stored.push_back({.node = node, .memory = memory.data()});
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
    const ir::Node& node = nodes[found->second];
    if (!binding.number) {
      values = runtime::widen(node, binding.data);
    } else {
      std::ranges::fill(values, as_stored(node.type, *binding.number));
    }
  }
  return memory;
}

}  // namespace graft::detail
