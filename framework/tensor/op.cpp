// Makes a tensor from an operator's spec. The spec's code is called once, and what it writes is stored:
//
//   forward: s.v += s.v1 * s.v2    =>    forward:   v = 0;  v += v1 * v2
//                                        backprop:  g1 += g * v2;  g2 += g * v1    (derived)

#include <algorithm>
#include <set>

#include "framework/base/error.h"
#include "framework/tensor/detail/derive.h"
#include "framework/tensor/detail/record.h"
#include "framework/tensor/detail/refusal.h"
#include "framework/tensor/detail/requirements.h"

namespace graft {
namespace {

using namespace detail;

Place slot(const OpContext& op, size_t which, Field field, Where where) {
  Ref ref = which < op.slots.size() ? op.slots[which] : Ref{};
  ref.field = field;
  return Internals::place(std::move(ref), where);
}

OpContext& context_of(const Slots& slots) {
  const Tensor result = slots.v.tensor();
  const auto state = Internals::state(result);
  OpContext* op = state->current_op();
  if (op == nullptr || op->result != Internals::id(result))
    throw Error("slots are used outside their operator's code");
  return *op;
}

Place find_temp(const Slots& slots, const std::string& name, const std::optional<Shape>& shape,
                ElementType type) {
  OpContext& op = context_of(slots);
  const auto state = Internals::state(slots.v.tensor());
  const TensorRecord& result = state->tensors[op.result];
  if (!op.temps.contains(name)) {
    const Tensor temp = state->add_variable({.role = "." + name,
                                             .named_by = op.result,
                                             .shape = shape.value_or(Shape{}),
                                             .type = type,
                                             .where = result.where});
    TensorRecord& record = state->tensors[Internals::id(temp)];
    record.owner = op.result;
    record.scope = result.scope;
    if (!shape) record.shape = result.shape;
    Ref ref = shape ? state->ref(Internals::id(temp)) : op.slots[0];
    ref.tensor = temp;
    op.temps.emplace(name, std::move(ref));
  }
  return Internals::place(op.temps.at(name), result.where);
}

bool is_directly_in(const Steps& steps, const Assign& assign) {
  return std::ranges::any_of(steps, [&](const Step& step) {
    const auto* each = std::get_if<AssignPtr>(&step);
    return each != nullptr && each->get() == &assign;
  });
}

class OpBuilder {
 public:
  OpBuilder(GraphState& state, const OpSpec& spec, Where where) : state_(state), spec_(spec), where_(where) {}

  Tensor build() {
    if (!spec_.forward) fail("it has no forward code");
    const Tensor result = add_result();
    op_.result = Internals::id(result);
    TensorRecord& record = state_.tensors[op_.result];
    try {
      note_requirements(record);
      make_slots(result);
      record.forward = write(spec_.forward);
      note_what_forward_code_touches(record);
      if (is_differentiable(record)) add_backprop(record);
      if (is_in_function_body()) prepare_for_apply(record);
    } catch (...) {
      // The caller never gets this tensor, so it must not be listed among the roots.
      state_.roots.make_internal(op_.result);
      throw;
    }
    state_.roots.add_operator(record.operands, record.has_grad);
    return result;
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw Error(text(spec_.name, " (", to_string(where_), "): ", fault));
  }

  Tensor add_result() {
    TensorRecord record{.type = spec_.type, .role = spec_.name, .where = where_, .traits = spec_.traits};
    for (const Tensor& operand : spec_.operands) record.operands.push_back(state_.id_of(operand));
    record.named_by = nearest_name(record.operands);
    const OpenShape shape = spec_.shape ? OpenShape::exactly(*spec_.shape) : OpenShape{};
    return state_.add(std::move(record), shape, shape::ShapeKind::derived);
  }

  // Those on numbers are checked now, and those on symbols when a routine is lowered.
  void note_requirements(TensorRecord& record) const {
    for (const Requirement& requirement : spec_.requirements) {
      if (requirement.left.is_number() && requirement.right.is_number()) {
        check_requirement(state_, op_.result, requirement, {});
      } else {
        record.requirements.push_back(requirement);
      }
    }
  }

  std::optional<TensorId> nearest_name(const std::vector<TensorId>& operands) const {
    for (const TensorId id : operands) {
      const TensorRecord& operand = state_.tensors[id];
      if (!operand.name.empty() || operand.is_argument) return id;
      if (operand.named_by) return operand.named_by;
    }
    return std::nullopt;
  }

  void make_slots(const Tensor& result) {
    std::vector<Tensor> members{result};
    members.insert(members.end(), spec_.operands.begin(), spec_.operands.end());
    const bool is_projected = !spec_.projections.empty();
    if (is_projected && (!spec_.shape || spec_.projections.size() != members.size())) {
      fail("explicit projections need a shape, and indices for the result and each operand");
    }
    if (spec_.shape && spec_.logic != ".") fail("it has both a shape and a logic");
    // Otherwise the slots are whole tensors, and each statement brings its own logic.
    const bool slots_share_a_logic = !spec_.shape || is_projected;
    std::vector<shape::ShapeId> shapes;
    for (size_t i = 0; i < members.size(); ++i) {
      const Place whole = members[i].value();
      Ref ref = Internals::left(is_projected ? whole.at(spec_.projections[i]) : whole).ref;
      if (slots_share_a_logic) {
        ref.member = i;
        ref.slot_of = op_.result;
      }
      collect_iterators(ref.indices, op_.iterators);
      shapes.push_back(ref.rest);
      op_.slots.push_back(std::move(ref));
    }
    if (!slots_share_a_logic) return;
    shape::Logic logic = shape::Logic::parse(spec_.logic);
    if (logic.spec != nullptr) shape::require_result_from_operands(*logic.spec);
    logic.result_is_free = is_projected;
    op_.logic = state_.solver.constrain(spec_.name, std::move(logic), std::move(shapes));
  }

  Steps write(const OpCode& code) {
    const auto value = [&](size_t which) { return slot(op_, which, Field::value, where_); };
    const auto grad = [&](size_t which) { return slot(op_, which, Field::grad, where_); };
    const Slots slots{.v = value(0),
                      .g = grad(0),
                      .v1 = value(1),
                      .g1 = grad(1),
                      .v2 = value(2),
                      .g2 = grad(2),
                      .v3 = value(3),
                      .g3 = grad(3)};
    Steps steps = state_.record({.scope = state_.current_scope(), .op = &op_}, [&] { code(slots); });
    start_at_neutral_values(steps);
    return steps;
  }

  bool is_own(TensorId id) const { return id == op_.result || state_.tensors[id].owner == op_.result; }

  // Fills the result and each temporary before the code that first uses it: with 0 if that reads it, and else
  // with its accumulator's neutral value. The compiler folds each fill into the next statement, or drops it.
  void start_at_neutral_values(Steps& steps) {
    Steps fills;
    const auto start = [&](const Ref& ref, double number) {
      if (ref.field != Field::value || !is_own(ref.id())) return;
      const bool is_first_use = written_.insert(ref.id()).second;
      if (is_first_use) fills.emplace_back(fill_statement(state_, ref.id(), Field::value, number));
    };
    for_each_assign(steps, [&](const Assign& assign) {
      for_each_read(assign, [&](const Ref& ref) { start(ref, 0); });
      // One in a loop or a condition may never run.
      if (sets_whole_value(assign) && is_directly_in(steps, assign)) written_.insert(assign.target.id());
      start(assign.target, ir::accumulator_info(assign.accumulator).neutral);
    });
    steps.insert(steps.begin(), fills.begin(), fills.end());
  }

  bool sets_whole_value(const Assign& assign) const {
    if (assign.target.field != Field::value) return false;
    if (assign.reset) return true;
    return assign.accumulator == ir::Accumulator::set && assign.target.slot_of && is_pointwise();
  }

  // A tensor that the code captures is an operand too, so that it is computed first and gets its gradient.
  void note_what_forward_code_touches(TensorRecord& record) {
    if (!written_.contains(op_.result)) fail("its forward code never writes the result");
    for_each_assign(record.forward, [&](const Assign& assign) {
      if (assign.target.field == Field::grad) fail("its forward code writes a gradient");
      const auto& stored = state_.tensors[assign.target.id()].stored;
      if (stored != nullptr && stored->stages) record.stages.push_back(assign.target.id());
      for_each_read(assign, [&](const Ref& ref) {
        const bool is_older = ref.id() < op_.result;
        const bool is_listed = std::ranges::find(record.operands, ref.id()) != record.operands.end();
        if (is_older && !is_listed) record.operands.push_back(ref.id());
      });
    });
  }

  bool is_pointwise() const { return !spec_.shape && spec_.logic == "."; }

  bool is_differentiable(const TensorRecord& record) const {
    const bool may_be = holds_floats(spec_.type) && state_.is_differentiable();
    if (spec_.grad == GradSpec::require && !may_be)
      fail("neither integers nor tensors inside assignment code can have a gradient");
    if (spec_.grad != GradSpec::if_needed) return spec_.grad == GradSpec::require;
    return may_be &&
           std::ranges::any_of(record.operands, [&](TensorId id) { return state_.tensors[id].has_grad; });
  }

  bool is_in_function_body() const {
    return state_.scopes[state_.current_scope()].function && state_.current_op() == nullptr;
  }

  // The spec's code cannot be called later. Other backprop can still be derived then.
  void prepare_for_apply(TensorRecord& record) {
    record.copies_may_have_grad = holds_floats(spec_.type) && spec_.grad != GradSpec::prohibit;
    if (!record.copies_may_have_grad || !spec_.backprop) return;
    try {
      record.backprop = written_backprop();
    } catch (const Error& error) {
      // A function that is only called never needs it.
      record.backprop = {refusal_step(state_, error.what())};
    }
  }

  Steps written_backprop() {
    Steps steps = write(spec_.backprop);
    if (is_pointwise()) gate_by_incoming_gradient(steps);
    return steps;
  }

  void add_backprop(TensorRecord& record) {
    record.backprop =
        spec_.backprop ? written_backprop() : derive_backprop(state_, op_.result, is_pointwise());
    record.has_grad = true;
    record.requires_grad = spec_.grad == GradSpec::require;
  }

  // Where nothing flows in, nothing flows on, not even the NaN of a branch that was not taken:
  //
  //   g1 += g * slope    =>    g1 += (g == 0 ? 0 : g * slope)
  void gate_by_incoming_gradient(Steps& steps) const {
    Ref incoming = op_.slots[0];
    incoming.field = Field::grad;
    for (Step& step : steps) {
      if (Steps* body = body_of(step)) gate_by_incoming_gradient(*body);
      auto* assign = std::get_if<AssignPtr>(&step);
      if (assign == nullptr) continue;
      if ((*assign)->target.field != Field::grad || (*assign)->logic != op_.logic) continue;
      Assign gated = **assign;
      gated.value = make_term(ir::Op::nonzero_gate, {load_term(incoming), gated.value});
      *assign = std::make_shared<const Assign>(std::move(gated));
    }
  }

  GraphState& state_;
  const OpSpec& spec_;
  Where where_;
  OpContext op_;
  std::set<TensorId> written_;  // Of the result and the temporaries, those that have a value so far.
};

}  // namespace

Place Slots::value(size_t operand) const {
  return slot(context_of(*this), operand, Field::value, v.tensor().where());
}
Place Slots::grad(size_t operand) const {
  return slot(context_of(*this), operand, Field::grad, v.tensor().where());
}
Place Slots::temp(const std::string& name) const {
  return find_temp(*this, name, std::nullopt, ElementType::f32);
}
Place Slots::temp(const std::string& name, const Shape& shape, ElementType type) const {
  return find_temp(*this, name, shape, type);
}

Tensor make_op(const Graph& graph, const OpSpec& spec, Where where) {
  return OpBuilder(*Internals::state(graph), spec, where).build();
}

Tensor make_op(const OpSpec& spec, Where where) {
  if (spec.operands.empty()) throw Error(text(spec.name, ": an operator without operands needs its graph"));
  return make_op(spec.operands[0].graph(), spec, where);
}

Tensor pointwise_op(const std::string& name, const std::vector<Tensor>& operands, const OpCode& forward,
                    const OpCode& backprop, Where where) {
  return make_op({.name = name, .operands = operands, .forward = forward, .backprop = backprop}, where);
}

Tensor unary_op(const std::string& name, const Tensor& t, const OpCode& forward, const OpCode& backprop,
                Where where) {
  return pointwise_op(name, {t}, forward, backprop, where);
}

Tensor binary_op(const std::string& name, const Tensor& a, const Tensor& b, const OpCode& forward,
                 const OpCode& backprop, Where where) {
  return pointwise_op(name, {a, b}, forward, backprop, where);
}

Tensor stop_gradient(const Tensor& t, Where where) {
  return make_op({.name = "stop_gradient",
                  .operands = {t},
                  .type = arithmetic_type(t.type()),
                  .grad = GradSpec::prohibit,
                  .forward = [](const Slots& s) { s.v = s.v1; }},
                 where);
}

Tensor batch_slice(const Tensor& t, const Tensor& symbol, Where where) {
  return make_op({.name = "batch_slice",
                  .operands = {t},
                  .shape = t.shape().after(1),
                  .projections = {{}, {lookup(symbol)}},
                  .type = arithmetic_type(t.type()),
                  .forward = [](const Slots& s) { s.v = s.v1; }},
                 where);
}

}  // namespace graft
