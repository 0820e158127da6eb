#include "framework/tensor/detail/state.h"

#include <algorithm>

#include "framework/base/elements.h"
#include "framework/base/error.h"
#include "framework/base/option_text.h"
#include "framework/parallel/world.h"
#include "framework/runtime/threads.h"

namespace graft::detail {
namespace {

void require_no_negative_size(const TensorRecord& record, const OpenShape& shape) {
  for (const auto row : shape::rows) {
    for (const Axis& axis : (shape.*row).value_or(Row{})) {
      if (record.kind == TensorKind::parameter && axis.size == inferred) continue;
      if (!axis.size.is_number() || axis.size.number() >= 0) continue;
      const std::string& name = record.name.empty() ? record.role : record.name;
      throw Error(text('\'', name, "' (", to_string(record.where), ") would have an axis of size ",
                       axis.size.number()));
    }
  }
}

void declare_name(GraphState& state, const TensorRecord& record, TensorId id) {
  if (record.name.empty())
    throw Error(text("the tensor declared at ", to_string(record.where), " needs a name"));
  const auto [first, is_new] = state.names.try_emplace(record.name, id);
  if (is_new) return;
  throw Error(text("the name '", record.name, "' is declared twice, at ",
                   to_string(state.tensors[first->second].where), " and at ", to_string(record.where)));
}

}  // namespace

GraphState::GraphState(GraphOptions given)
    : options(std::move(given)),
      solver([this](size_t id) { return shape::Owner{name_of(id), tensors[id].where}; }) {
  if (options.memory < 0) throw Error(text(option_text("memory"), " cannot be ", options.memory));
  scopes.push_back({});  // The root scope.
  if (options.replicas == nullptr) {
    const World launched = world();
    options.replicas = launched.ranks;
    if (options.threads == 0) options.threads = launched.threads;
  }
  options.threads = runtime::thread_count(options.threads);
}

Tensor GraphState::add(TensorRecord record, const OpenShape& shape, shape::ShapeKind kind) {
  const TensorId id = tensors.size();
  if (!element_info(record.type).for_tensors)
    refuse_tensor_type(record.type, "the tensor made at " + to_string(record.where));
  require_no_negative_size(record, shape);
  if (record.kind == TensorKind::computed) {
    record.scope = current_scope();
  } else if (record.kind != TensorKind::constant) {
    declare_name(*this, record, id);
  }
  record.shape = solver.add(shape, id, kind);
  record.anchor = std::make_shared<const std::weak_ptr<GraphState>>(weak_from_this());
  tensors.push_back(std::move(record));
  return handle(id);
}

Tensor GraphState::add_variable(VariableSpec variable) {
  TensorRecord record{.type = variable.type,
                      .name = std::move(variable.name),
                      .role = std::move(variable.role),
                      .named_by = variable.named_by,
                      .where = variable.where};
  Tensor added = add(std::move(record), OpenShape::exactly(variable.shape), shape::ShapeKind::derived);
  roots.make_internal(Internals::id(added));
  return added;
}

Tensor GraphState::handle(TensorId id) { return Internals::tensor(*this, id); }

TensorId GraphState::id_of(const Tensor& tensor) const {
  if (Internals::belongs_to(tensor, *this)) return Internals::id(tensor);
  throw Error(text(Internals::state(tensor)->describe(Internals::id(tensor)), " belongs to another graph"));
}

std::string GraphState::name_of(TensorId id) const {
  const TensorRecord& record = tensors[id];
  if (!record.name.empty()) return record.name;
  const std::string source = record.named_by ? name_of(*record.named_by) : "";
  return record.role.starts_with('.') ? source + record.role : text(record.role, '(', source, ')');
}

std::string GraphState::describe(TensorId id) const {
  return text('\'', name_of(id), "' (", to_string(tensors[id].where), ')');
}

Error GraphState::error_in(const Assign& assign, std::string_view fault) const {
  return Error(
      text("the assignment to ", describe(assign.target.id()), " at ", to_string(assign.where), ": ", fault));
}

void GraphState::require_type(TensorId id, ElementType type) const {
  const ElementType own = tensors[id].type;
  if (own == type) return;
  if (holds_floats(own) != holds_floats(type))
    throw Error(text(describe(id), " holds ", kind_of_numbers(own)));
  throw Error(text(describe(id), " holds ", to_string(own), ", not ", to_string(type), ": `",
                   holds_floats(own) ? "read" : "read_integers", "` gives a copy"));
}

Ref GraphState::ref(TensorId id, Field field) {
  return {.tensor = handle(id), .field = field, .rest = tensors[id].shape};
}

// Equal views are one shape, so that a parameter does not gather one for each expression that ever used it.
shape::ShapeId GraphState::view(TensorId id, const Shape& shape) {
  const OpenShape wanted = OpenShape::exactly(shape);
  std::vector<shape::ShapeId>& views = tensors[id].views;
  const auto found =
      std::ranges::find_if(views, [&](shape::ShapeId each) { return solver.known(each) == wanted; });
  if (found != views.end()) return *found;
  views.push_back(solver.add(wanted, id, shape::ShapeKind::derived));
  return views.back();
}

void GraphState::require_holdable(TensorId id, ExactNumber value) const {
  const ElementType type = tensors[id].type;
  if (holds_integers(type) && type != ElementType::boolean && !holds_exactly(type, value))
    throw Error(text(describe(id), " holds ", 8 * size_of(type), "-bit integers, not ", exact_text(value)));
}

ScopeId GraphState::add_scope() {
  scopes.push_back({.parent = current_scope(), .function = scopes[current_scope()].function});
  return scopes.size() - 1;
}

// The body of a scan is recorded too, but only to give its tensors a scope: it takes no statements.
Recording& GraphState::recording() {
  if (is_differentiable()) {
    throw Error("statements belong in the body of Graph::code, of a function or of an operator");
  }
  return recordings.back();
}

Steps GraphState::record(Recording fresh, const std::function<void()>& body) {
  recordings.push_back(std::move(fresh));
  try {
    body();
  } catch (...) {
    recordings.pop_back();
    throw;
  }
  Steps steps = std::move(recordings.back().steps);
  recordings.pop_back();
  return steps;
}

std::shared_ptr<GraphState> Internals::state(const Tensor& tensor) {
  if (!tensor) throw Error("an empty Tensor is used: it was never set, or the operator has no such operand");
  std::shared_ptr<GraphState> state = tensor.anchor_->lock();
  if (state == nullptr) throw Error("a tensor is used after its graph was destroyed");
  return state;
}

bool Internals::belongs_to(const Tensor& tensor, const GraphState& state) {
  return tensor && tensor.anchor_->lock().get() == &state;
}

Tensor Internals::tensor(GraphState& state, TensorId id) {
  Tensor tensor;
  tensor.anchor_ = state.tensors[id].anchor;
  tensor.id_ = id;
  return tensor;
}

Place Internals::place(Ref ref, Where where) {
  return Place(std::make_shared<const LeftSide>(LeftSide{.ref = std::move(ref), .where = where}));
}

Code Internals::code(GraphState& state, Steps steps) {
  Code code;
  code.graph_ = state.weak_from_this();
  code.steps_ = std::make_shared<const Steps>(std::move(steps));
  state.codes.emplace_back(code.steps_);
  return code;
}

}  // namespace graft::detail
