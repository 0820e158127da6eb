#include <algorithm>
#include <set>

#include "framework/base/error.h"
#include "framework/tensor/detail/derive.h"
#include "framework/tensor/detail/record.h"
#include "framework/tensor/run/lower.h"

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
    const Tensor temp =
        state->add_variable("." + name, op.result, shape.value_or(Shape{}), type, result.where);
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

class OpBuilder {
 public:
  OpBuilder(GraphState& state, const OpSpec& spec, Where where) : state_(state), spec_(spec), where_(where) {}

  Tensor build() {
    if (!spec_.forward) fail("it has no forward code");
    TensorRecord fresh{.type = spec_.type, .role = spec_.name, .where = where_, .is_forward_root = false};
    for (const Tensor& operand : spec_.operands) fresh.operands.push_back(state_.id_of(operand));
    fresh.named_by = nearest_name(fresh.operands);
    const Tensor result =
        state_.add(std::move(fresh), spec_.shape ? OpenShape::exactly(*spec_.shape) : OpenShape{}, false);
    op_.result = Internals::id(result);
    TensorRecord& record = state_.tensors[op_.result];
    for (const Requirement& requirement : spec_.requirements) {
      if (requirement.left.is_number() && requirement.right.is_number()) {
        check_requirement(state_, op_.result, requirement, {});
      } else {
        record.requirements.push_back(requirement);
      }
    }
    make_slots(result);

    record.forward = write(spec_.forward);
    note_what_forward_code_touches(record);
    if (is_differentiable(record)) add_backprop(record);
    record.is_forward_root = true;
    for (const TensorId operand : record.operands) {
      state_.tensors[operand].is_forward_root = false;
      if (record.has_grad) state_.tensors[operand].is_backprop_root = false;
    }
    return result;
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const {
    throw Error(text(spec_.name, " (", to_string(where_), "): ", fault));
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
    std::vector<shape::ShapeId> shapes;
    for (size_t i = 0; i < members.size(); ++i) {
      const Place whole = members[i].value();
      Ref ref = Internals::left(is_projected ? whole.at(spec_.projections[i]) : whole).ref;
      if (!spec_.shape || is_projected) {
        ref.member = i;
        ref.slot_of = op_.result;
      }
      collect_iterators(ref.indices, op_.iterators);
      shapes.push_back(ref.rest);
      op_.slots.push_back(std::move(ref));
    }
    if (spec_.shape && !is_projected) return;
    shape::Logic logic = shape::Logic::parse(spec_.logic);
    if (logic.spec != nullptr) shape::require_result_from_operands(*logic.spec);
    logic.result_is_free = is_projected;
    op_.logic = state_.solver.constrain(spec_.name, std::move(logic), std::move(shapes));
  }

  Steps write(const OpCode& code) {
    const auto at = [&](size_t which, Field field) { return slot(op_, which, field, where_); };
    constexpr Field v = Field::value;
    constexpr Field g = Field::grad;
    const Slots slots{at(0, v), at(0, g), at(1, v), at(1, g), at(2, v), at(2, g), at(3, v), at(3, g)};
    Steps steps = state_.record({.scope = state_.current_scope(), .op = &op_}, [&] { code(slots); });
    start_at_neutral_values(steps);
    return steps;
  }

  bool is_own(TensorId id) const { return id == op_.result || state_.tensors[id].owner == op_.result; }

  // The compiler folds each fill into the statement that follows it, or drops it.
  void start_at_neutral_values(Steps& steps) {
    Steps fills;
    const auto is_top_level = [&](const Assign& assign) {
      return std::ranges::any_of(steps, [&](const Step& step) {
        const auto* top = std::get_if<AssignPtr>(&step);
        return top != nullptr && top->get() == &assign;
      });
    };
    for_each_assign(steps, [&](const Assign& assign) {
      const auto start = [&](const Ref& ref, double number) {
        if (ref.field == Field::value && is_own(ref.id()) && written_.insert(ref.id()).second) {
          fills.emplace_back(fill_statement(state_, ref.id(), Field::value, number));
        }
      };
      for_each_read(assign, [&](const Ref& ref) { start(ref, 0); });
      const bool sets_all =
          assign.accumulator == ir::Accumulator::set && assign.target.slot_of && is_pointwise();
      if ((assign.reset || sets_all) && is_top_level(assign) && assign.target.field == Field::value) {
        written_.insert(assign.target.id());
      }
      start(assign.target, ir::accumulator_info(assign.accumulator).neutral);
    });
    steps.insert(steps.begin(), fills.begin(), fills.end());
  }

  // A tensor that the code captures is an operand too, so that it is computed first and gets its gradient.
  void note_what_forward_code_touches(TensorRecord& record) {
    if (!written_.contains(op_.result)) fail("its forward code never writes the result");
    for_each_assign(record.forward, [&](const Assign& assign) {
      if (assign.target.field == Field::grad) fail("its forward code writes a gradient");
      const auto& stored = state_.tensors[assign.target.id()].stored;
      if (stored != nullptr && stored->stages) record.stages.push_back(assign.target.id());
      for_each_read(assign, [&](const Ref& ref) {
        if (ref.id() < op_.result && std::ranges::find(record.operands, ref.id()) == record.operands.end()) {
          record.operands.push_back(ref.id());
        }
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

  void add_backprop(TensorRecord& record) {
    record.backprop =
        spec_.backprop ? write(spec_.backprop) : derive_backprop(state_, op_.result, is_pointwise());
    if (spec_.backprop && is_pointwise()) gate_by_incoming_gradient(record.backprop);
    record.has_grad = true;
    record.requires_grad = spec_.grad == GradSpec::require;
  }

  // Where nothing flows in, nothing flows on, not even the NaN of a branch that was not taken.
  void gate_by_incoming_gradient(Steps& steps) const {
    Ref incoming = op_.slots[0];
    incoming.field = Field::grad;
    for (Step& step : steps) {
      if (auto* assign = std::get_if<AssignPtr>(&step);
          assign != nullptr && (*assign)->target.field == Field::grad && (*assign)->logic == op_.logic) {
        Assign gated = **assign;
        gated.value = make_term(ir::Op::nonzero_gate, {load_term(incoming), gated.value});
        *assign = std::make_shared<const Assign>(std::move(gated));
      }
      std::visit(
          [&](auto& kind) {
            if constexpr (requires { kind.body; }) gate_by_incoming_gradient(kind.body);
          },
          step);
    }
  }

  GraphState& state_;
  const OpSpec& spec_;
  Where where_;
  OpContext op_;
  std::set<TensorId> written_;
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
                  .type = t.type(),
                  .grad = GradSpec::prohibit,
                  .forward = [](const Slots& s) { s.v = s.v1; }},
                 where);
}

Tensor batch_slice(const Tensor& t, const Tensor& symbol, Where where) {
  return make_op({.name = "batch_slice",
                  .operands = {t},
                  .shape = t.shape().after(1),
                  .projections = {{}, {lookup(symbol)}},
                  .type = t.type(),
                  .forward = [](const Slots& s) { s.v = s.v1; }},
                 where);
}

}  // namespace graft
