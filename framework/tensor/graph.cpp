#include <algorithm>
#include <functional>

#include "framework/base/error.h"
#include "framework/tensor/detail/record.h"

namespace graft {
namespace {

using detail::GraphState;
using detail::Internals;
using detail::Stored;
using detail::TensorId;
using detail::TensorRecord;

std::vector<Tensor> tensors_where(GraphState& state, const std::function<bool(TensorId)>& is_wanted) {
  std::vector<Tensor> found;
  for (const TensorId id : state.tensors.ids()) {
    if (is_wanted(id)) found.push_back(state.handle(id));
  }
  return found;
}

// Adds a tensor that no operator makes, so that its shape is as the program gives it.
Tensor declare(GraphState& state, TensorRecord record, const OpenShape& shape) {
  return state.add(std::move(record), shape, shape::ShapeKind::declared);
}

Tensor add_constant(GraphState& state, const Shape& shape, ElementType type, std::span<const std::byte> bytes,
                    Where where) {
  if (shape.elements() * size_of(type) != bytes.size()) {
    throw Error(text("the constant at ", to_string(where), " has ", std::ssize(bytes) / size_of(type),
                     " values for the shape ", to_string(shape)));
  }
  TensorRecord record{.kind = TensorKind::constant, .type = type, .name = "constant", .where = where};
  record.stored = std::make_unique<Stored>();
  const Tensor tensor = declare(state, std::move(record), OpenShape::exactly(shape));
  std::ranges::copy(bytes, tensor.bytes().begin());
  return tensor;
}

Tensor add_filled(GraphState& state, TensorRecord record, const Shape& shape, double value) {
  const Tensor tensor = declare(state, std::move(record), OpenShape::exactly(shape));
  const TensorId id = Internals::id(tensor);
  state.tensors[id].forward.emplace_back(fill_statement(state, id, detail::Field::value, value));
  return tensor;
}

// One of the graph's own counters, declared when it is first needed.
Tensor own_counter(const Graph& graph, const std::string& name, Saved saved) {
  if (const Tensor found = graph.find(name)) return found;
  const Tensor counter = graph.state(name, {}, {.type = ElementType::i32, .saved = saved});
  Internals::state(graph)->roots.make_internal(Internals::id(counter));
  return counter;
}

}  // namespace

Graph::Graph(GraphOptions options) : state_(std::make_shared<GraphState>(std::move(options))) {}

const GraphOptions& Graph::options() const { return state_->options; }

Tensor Graph::input(const std::string& name, const Shape& shape, GradSpec grad, Where where) const {
  TensorRecord record{.kind = TensorKind::input, .name = name, .where = where};
  record.has_grad = grad == GradSpec::require;
  record.requires_grad = record.has_grad;
  return declare(*state_, std::move(record), OpenShape::exactly(shape));
}

Tensor Graph::input(const std::string& name, const Shape& shape, ElementType type, Where where) const {
  if (type != arithmetic_type(type) && type != ElementType::boolean) {
    throw Error(text("the input '", name, "' (", to_string(where), ") cannot be of type ", to_string(type),
                     ": an input holds f32, i32, i64 or bool"));
  }
  TensorRecord record{.kind = TensorKind::input, .type = type, .name = name, .where = where};
  return declare(*state_, std::move(record), OpenShape::exactly(shape));
}

Tensor Graph::labels(const std::string& name, const Shape& shape, Where where) const {
  return input(name, shape, ElementType::i32, where);
}

Tensor Graph::param(const std::string& name, const OpenShape& shape, Initializer init, Where where) const {
  if (shape.batch && !shape.batch->empty()) {
    throw Error(text("the parameter '", name, "' (", to_string(where), ") cannot have batch axes"));
  }
  TensorRecord record{
      .kind = TensorKind::parameter, .name = name, .where = where, .has_grad = true, .requires_grad = true};
  record.stored = std::make_unique<Stored>(Stored{.init = std::move(init), .saved = Saved::with_model});
  return declare(*state_, std::move(record), {.batch = Row{}, .input = shape.input, .output = shape.output});
}

Tensor Graph::state(const std::string& name, const Shape& shape, StateOptions options, Where where) const {
  TensorRecord record{.kind = TensorKind::state, .type = options.type, .name = name, .where = where};
  record.stored = std::make_unique<Stored>(Stored{.init = std::move(options.init), .saved = options.saved});
  return declare(*state_, std::move(record), OpenShape::exactly(shape));
}

Tensor Graph::scalar(const std::string& name, double value, Where where) const {
  return state(name, {}, {.init = init::constant(value), .saved = Saved::never}, where);
}

Tensor Graph::symbol(const std::string& name, int32_t value, Where where) const {
  const Tensor tensor = state(name, {}, {.type = ElementType::i32, .saved = Saved::never}, where);
  tensor.fill(value);
  return tensor;
}

Tensor Graph::constant(const Literal& literal, const AxisLabels& labels, Where where) const {
  const size_t labelled = labels.batch.size() + labels.input.size() + labels.output.size();
  if (labelled == 0)
    return constant({.output = {literal.dims.begin(), literal.dims.end()}}, literal.values, where);
  if (labelled != literal.dims.size()) {
    throw Error(text("the literal at ", to_string(where), " has ", literal.dims.size(), " axes, but ",
                     labelled, " labels"));
  }
  Shape shape;
  auto dim = literal.dims.begin();
  for (const std::string& label : labels.batch) shape.batch.emplace_back(*dim++, label);
  for (const std::string& label : labels.output) shape.output.emplace_back(*dim++, label);
  for (const std::string& label : labels.input) shape.input.emplace_back(*dim++, label);
  return constant(shape, literal.values, where);
}

Tensor Graph::constant(const Shape& shape, std::span<const float> values, Where where) const {
  return add_constant(*state_, shape, ElementType::f32, std::as_bytes(values), where);
}

Tensor Graph::constant(const Shape& shape, std::span<const int32_t> values, Where where) const {
  return add_constant(*state_, shape, ElementType::i32, std::as_bytes(values), where);
}

Tensor Graph::constant(const Shape& shape, std::span<const int64_t> values, Where where) const {
  return add_constant(*state_, shape, ElementType::i64, std::as_bytes(values), where);
}

Tensor Graph::constant(const Shape& shape, std::span<const bool> values, Where where) const {
  return add_constant(*state_, shape, ElementType::boolean, std::as_bytes(values), where);
}

// Computed, not stored, so that the compiler folds it into the statements that read it.
Tensor Graph::number(double value, const std::string& label, Where where) const {
  const Shape shape = label.empty() ? Shape{} : Shape{.output = {Axis(1, label)}};
  return add_filled(*state_, {.name = text(value), .where = where}, shape, value);
}

Tensor Graph::local(const std::string& name, const Shape& shape, ElementType type, Where where) const {
  return add_filled(*state_, {.type = type, .name = name, .role = "local", .where = where}, shape, 0);
}

Tensor Graph::random_step() const { return own_counter(*this, "random_step", Saved::with_training); }
Tensor Graph::first_sample() const { return own_counter(*this, "first_sample", Saved::never); }

Scope Graph::scope() const { return {*this, ""}; }

std::vector<Tensor> Graph::stored() const {
  return tensors_where(*state_, [&](TensorId id) {
    const TensorKind kind = state_->tensors[id].kind;
    return kind == TensorKind::parameter || kind == TensorKind::state;
  });
}

std::vector<Tensor> Graph::parameters() const {
  return tensors_where(*state_,
                       [&](TensorId id) { return state_->tensors[id].kind == TensorKind::parameter; });
}

Tensor Graph::find(const std::string& name) const {
  const auto found = state_->names.find(name);
  return found == state_->names.end() ? Tensor() : state_->handle(found->second);
}

std::vector<Tensor> Graph::forward_roots() const {
  return tensors_where(*state_, [&](TensorId id) { return is_fwd_root(state_->handle(id)); });
}

std::vector<Tensor> Graph::backprop_roots() const {
  return tensors_where(*state_, [&](TensorId id) { return is_backprop_root(state_->handle(id)); });
}

void Graph::with_unchanged_roots(const std::function<void()>& build) const {
  detail::Roots before = state_->roots;
  const TensorId first_new = state_->tensors.size();
  const auto restore = [&] {
    state_->roots = std::move(before);
    for (TensorId id = first_new; id < state_->tensors.size(); ++id) state_->roots.make_internal(id);
  };
  try {
    build();
  } catch (...) {
    restore();
    throw;
  }
  restore();
}

}  // namespace graft
