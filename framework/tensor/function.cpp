#include <algorithm>

#include "framework/base/error.h"
#include "framework/tensor/detail/apply_function.h"

namespace graft {
namespace {

using detail::Callable;
using detail::GraphState;
using detail::Internals;
using detail::TensorId;

// Calls nest on the machine's stack too.
constexpr int depth_limit = 2000;

// "f32[8,16]" or "function(f32[8]; i32[])". An argument must have the signature of its parameter.
std::string signature(GraphState& state, TensorId id) {
  const detail::TensorRecord& record = state.tensors[id];
  if (record.callable != nullptr) {
    const auto of_parameter = [&](TensorId parameter) { return signature(state, parameter); };
    return text("function(", join(record.callable->parameters, "; ", of_parameter), ')');
  }
  const auto size_text = [](const Size& size) { return to_string(size); };
  return text(to_string(record.type), '[', join(state.shape_of(id).sizes(), ",", size_text), ']');
}

// The caller leaves out the last `left_out` arguments.
std::vector<TensorId> checked_arguments(GraphState& state, TensorId function,
                                        const std::vector<Argument>& arguments, size_t left_out) {
  const std::string name = state.describe(function);
  if (state.current_op() != nullptr)
    throw Error(text("an operator's code cannot call ", name, ": make an operator of it with `apply`"));
  const std::vector<TensorId>& parameters = state.tensors[function].callable->parameters;
  if (arguments.size() + left_out != parameters.size()) {
    throw Error(text(name, " takes ", parameters.size() - left_out, " arguments",
                     left_out > 0 ? " before its result" : "", ", but got ", arguments.size()));
  }
  std::vector<TensorId> ids;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const TensorId argument = state.id_of(arguments[i].handle);
    if (signature(state, argument) != signature(state, parameters[i])) {
      throw Error(text(name, " takes ", signature(state, parameters[i]), " as argument ", i, ", but ",
                       state.describe(argument), " is ", signature(state, argument)));
    }
    ids.push_back(argument);
  }
  return ids;
}

}  // namespace

Argument::Argument(const Function& function) : handle(function.handle_) {}

Tensor Parameters::tensor(size_t which) const {
  if (which >= handles_.size())
    throw Error(text("a function of ", handles_.size(), " parameters has no argument ", which));
  return handles_[which];
}

Function Parameters::function(size_t which) const {
  const Tensor handle = tensor(which);
  if (Internals::state(handle)->tensors[Internals::id(handle)].callable == nullptr) {
    throw Error(text("argument ", which, " is a tensor, not a function"));
  }
  return Function(handle);
}

Function Graph::function(const std::string& name, const std::vector<Argument>& like, FunctionOptions options,
                         Where where) const {
  if (options.max_depth < 1 || options.max_depth > depth_limit) {
    throw Error(text("the function '", name, "' has a max_depth of ", options.max_depth, ", outside 1 to ",
                     depth_limit));
  }
  const Tensor handle = state_->add_variable({.name = name, .role = "function", .where = where});
  const TensorId id = Internals::id(handle);
  Callable callable{.body_scope = state_->add_scope(), .max_depth = options.max_depth};
  state_->scopes[callable.body_scope].function = id;
  state_->record({.scope = callable.body_scope}, [&] {
    for (const Argument& example : like) {
      const detail::TensorRecord& model = state_->tensors[state_->id_of(example.handle)];
      const Tensor parameter = state_->add_variable({.role = text(".argument", callable.parameters.size()),
                                                     .named_by = id,
                                                     .shape = example.handle.shape(),
                                                     .type = model.type,
                                                     .where = where});
      detail::TensorRecord& record = state_->tensors[Internals::id(parameter)];
      record.is_argument = true;
      if (model.callable != nullptr) record.callable = std::make_unique<Callable>(model.callable->parameters);
      callable.parameters.push_back(Internals::id(parameter));
    }
  });
  state_->tensors[id].callable = std::make_unique<Callable>(std::move(callable));
  return Function(handle);
}

const Function& Function::define(const Body& body) const {
  const auto state = Internals::state(handle_);
  const TensorId id = Internals::id(handle_);
  Callable& callable = *state->tensors[id].callable;
  if (callable.body || state->tensors[id].is_argument)
    throw Error(text(state->describe(id), " already has a body"));
  std::vector<Tensor> handles;
  for (const TensorId parameter : callable.parameters) handles.push_back(state->handle(parameter));
  callable.body = state->record({.scope = callable.body_scope}, [&] { body(Parameters(handles)); });
  return *this;
}

void Function::call(const std::vector<Argument>& arguments) const {
  const auto state = Internals::state(handle_);
  detail::Recording& recording = state->recording();
  const TensorId id = Internals::id(handle_);
  detail::CallStep step{.callee = id, .arguments = checked_arguments(*state, id, arguments, 0)};
  state->roots.add_call(step);
  recording.steps.emplace_back(std::move(step));
}

Tensor Function::apply(const std::vector<Argument>& arguments, Where where) const {
  const auto state = Internals::state(handle_);
  const TensorId id = Internals::id(handle_);
  const std::vector<TensorId>& parameters = state->tensors[id].callable->parameters;
  if (parameters.empty() || state->tensors[parameters.back()].callable != nullptr)
    throw Error(
        text("apply: ", state->describe(id), " needs a tensor as its last parameter, for its result"));
  return detail::apply_function(*state, id, checked_arguments(*state, id, arguments, 1), where);
}

}  // namespace graft
