// Recording: what happens when the program executes a statement of the assignment language.
//
//   y.value() += w.value() * x.value()    =>    an `Assign` at the end of the code that is being written
//
// The statement is checked, gets the logic that relates its shapes, and consumes its tensors. Three forms
// that the IR lacks are rewritten on the way: `merge` (merge_operands.cpp), the reset of a slice, and the
// logic of bools.

#include "framework/tensor/detail/record.h"

#include <algorithm>

#include "framework/base/error.h"
#include "framework/ir/integers.h"
#include "framework/tensor/detail/merge_operands.h"
#include "framework/tensor/detail/term_types.h"

namespace graft::detail {
namespace {

std::vector<Ref> operands_of(const Term& value) {
  std::vector<Ref> refs;
  for_each_leaf(value, [&](const Term& leaf) {
    if (leaf.ref) refs.push_back(*leaf.ref);
  });
  return refs;
}

// `state("m") = 0.9 * w.grad()` declares "w.m": the state serves the first parameter on the right side.
Ref declare_state(const std::string& name, const Term& value, Where where) {
  const std::vector<Ref> operands = operands_of(value);
  if (operands.empty()) {
    throw Error(
        text("the state '", name, "' (", to_string(where), ") needs a tensor on its right side to serve"));
  }
  const auto parameter =
      std::ranges::find(operands, TensorKind::parameter, [](const Ref& ref) { return ref.tensor.kind(); });
  const Ref& served = parameter != operands.end() ? *parameter : operands[0];
  const auto state = Internals::state(served.tensor);
  state->recording();  // Throws outside code, before anything is declared.
  TensorRecord record{
      .kind = TensorKind::state, .name = text(state->name_of(served.id()), '.', name), .where = where};
  record.stored = std::make_unique<Stored>(Stored{.saved = Saved::with_training});
  const Tensor declared = state->add(std::move(record), OpenShape{}, shape::ShapeKind::derived);
  return state->ref(Internals::id(declared));
}

bool has_iterators(const IndexTerms& index) {
  std::vector<IteratorPtr> iterators;
  collect_iterators({index}, iterators);
  return !iterators.empty();
}

class Recorder {
 public:
  Recorder(GraphState& state, Assign assign)
      : state_(state), recording_(state.recording()), assign_(std::move(assign)) {}

  void record(const std::string& logic) {
    std::vector<Ref> refs = operands_of(*assign_.value);
    require_one_graph(refs);
    check_target();
    if (assign_.target.type() == ElementType::boolean) keep_to_truth_values();
    const bool merges = std::ranges::any_of(refs, [](const Ref& ref) { return ref.replica.has_value(); });
    refs.push_back(assign_.target);
    const bool has_slots = std::ranges::any_of(refs, [](const Ref& ref) { return ref.slot_of.has_value(); });
    if (has_slots) {
      use_slots(logic, refs);
    } else {
      use_logic(logic);
    }
    add_own_iterators();
    // In an operator's code, the consumer is the operator.
    if (recording_.op == nullptr) state_.roots.add_statement(assign_);
    if (merges) {
      expand_merges(state_, assign_, [&](Assign part) { add(std::move(part)); });
    } else {
      add(std::move(assign_));
    }
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const { throw state_.error_in(assign_, fault); }

  // `id_of` throws for a tensor of another graph.
  void require_one_graph(const std::vector<Ref>& operands) const {
    state_.id_of(assign_.target.tensor);
    for (const Ref& operand : operands) state_.id_of(operand.tensor);
    for_each_read(assign_, [&](const Ref& ref) { state_.id_of(ref.tensor); });
  }

  void check_target() const {
    if (assign_.reset && assign_.accumulator == ir::Accumulator::set)
      fail("a reset needs an accumulator other than set");
    if (assign_.target.field == Field::grad) {
      check_gradient_as_target();
    } else {
      check_value_as_target();
    }
  }

  // A bool gets only 1s and 0s, so the compiler can treat it as a u8:
  //
  //   b += x    =>    b max= x != 0          b min= x    =>    b *= x != 0
  //
  // A product starts at 1, where a minimum would start at 255.
  void keep_to_truth_values() {
    using enum ir::Accumulator;
    ir::Accumulator& accumulator = assign_.accumulator;
    if (accumulator == add) accumulator = max;
    if (accumulator == min) accumulator = mul;
    if (accumulator != set && accumulator != max && accumulator != mul)
      fail("bools can only be set, or joined: by `+=` or `max_with` for or, by `*=` or `min_with` for and");
    // A copy of bools stays a plain copy, which the compiler can read through.
    const Term& value = *assign_.value;
    const bool loads_bools = value.op == ir::Op::load && value.ref->type() == ElementType::boolean;
    if (!loads_bools && !ir::is_comparison(value.op))
      assign_.value = make_term(ir::Op::not_equal, {assign_.value, integer_term(0)});
  }

  // Ids rise in order of creation, so an operator's operands have lower ones than its result, and its
  // temporaries higher ones.
  bool target_is_older_than_operator() const { return assign_.target.id() < recording_.op->result; }

  void check_gradient_as_target() const {
    if (recording_.op == nullptr || !target_is_older_than_operator()) return;
    const bool adds =
        assign_.accumulator == ir::Accumulator::add || assign_.accumulator == ir::Accumulator::sub;
    if (!adds || assign_.reset)
      fail("an operator only adds to an operand's gradient, since other consumers add to it too");
  }

  void check_value_as_target() const {
    const TensorRecord& target = state_.tensors[assign_.target.id()];
    if (target.kind == TensorKind::input) fail("an input is the caller's memory, and cannot be assigned to");
    if (target.kind == TensorKind::constant) fail("a constant cannot be assigned to");
    if (state_.scopes[target.scope].counter == assign_.target.id())
      fail("a loop's counter cannot be assigned to");
    if (recording_.op == nullptr) return;
    const bool is_own = target.kind == TensorKind::computed && !target_is_older_than_operator();
    const bool is_staged = target.stored != nullptr && target.stored->stages;
    if (!is_own && !is_staged)
      fail("an operator writes only its result, its temporaries, gradients and staged state");
  }

  // A statement on slots runs over its operator's iteration space.
  void use_slots(const std::string& logic, const std::vector<Ref>& refs) {
    if (!logic.empty()) fail("slots bring their operator's projections, so they take no logic");
    for (const Ref& ref : refs) {
      if (ref.slot_of && (recording_.op == nullptr || ref.slot_of != recording_.op->result)) {
        fail("a slot is used outside its operator's code");
      }
      if (!ref.slot_of && state_.solver.close(ref.rest).elements() != 1) {
        fail(text("slots are mixed with ", state_.describe(ref.id()),
                  ", which has no projection: make it an operand, or index it"));
      }
    }
    assign_.logic = recording_.op->logic;
    assign_.iterators = recording_.op->iterators;
  }

  // Any other gets a constraint of its own, whose members are the shapes of its target and its operands.
  void use_logic(const std::string& source) {
    shape::Logic logic = shape::Logic::parse(source.empty() ? "." : source);
    logic.result_is_free = true;
    std::vector<shape::ShapeId> members{assign_.target.rest};
    assign_.target.member = 0;
    const auto member_for = [&](shape::ShapeId shape) {
      // A spec has a pattern for each operand. Without one, operands of one shape can be one member.
      if (logic.spec == nullptr) {
        const auto known = std::find(members.begin() + 1, members.end(), shape);
        if (known != members.end()) return static_cast<size_t>(known - members.begin());
      }
      members.push_back(shape);
      return members.size() - 1;
    };
    assign_.value = map_refs(assign_.value, [&](Ref& ref) { ref.member = member_for(ref.rest); });
    assign_.logic = state_.solver.constrain(text("the assignment at ", to_string(assign_.where)),
                                            std::move(logic), std::move(members));
  }

  // Those that its explicit indices use.
  void add_own_iterators() {
    collect_iterators(assign_.target.indices, assign_.iterators);
    for_each_leaf(*assign_.value, [&](const Term& leaf) {
      if (leaf.ref) collect_iterators(leaf.ref->indices, assign_.iterators);
      collect_iterators(leaf.indices, assign_.iterators);
    });
  }

  void add(Assign assign) {
    const std::vector<IndexTerms>& indices = assign.target.indices;
    const ptrdiff_t fixed_axes = std::ranges::find_if(indices, has_iterators) - indices.begin();
    if (assign.reset && fixed_axes > 0) return reset_slice(std::move(assign), fixed_axes);
    recording_.steps.emplace_back(std::make_shared<const Assign>(std::move(assign)));
  }

  // The IR resets whole nodes, so a slice is accumulated in a variable and then copied into place:
  //
  //   y[t, i] =+ x[i, k]    =>    y.slice[i] =+ x[i, k];  y[t] = y.slice
  void reset_slice(Assign assign, ptrdiff_t fixed_axes) {
    const Ref target = assign.target;
    const auto first_moving_index = target.indices.begin() + fixed_axes;
    const auto first_moving_size = target.indexed.begin() + fixed_axes;

    Ref& inner = assign.target;
    inner.indices.assign(first_moving_index, target.indices.end());
    inner.indexed.assign(first_moving_size, target.indexed.end());
    const Size elements = product(inner.indexed) * state_.solver.close(inner.rest).elements();
    inner.tensor = state_.add_variable({.role = ".slice",
                                        .named_by = target.id(),
                                        .shape = {.output = {elements}},
                                        .type = target.type(),
                                        .where = assign.where});
    inner.field = Field::value;
    recording_.steps.emplace_back(std::make_shared<const Assign>(assign));

    const Ref variable = state_.ref(inner.id());
    Ref slice{.tensor = target.tensor,
              .field = target.field,
              .indices = {target.indices.begin(), first_moving_index},
              .indexed = {target.indexed.begin(), first_moving_size},
              .rest = variable.rest};
    record_assignment({.ref = std::move(slice)}, ir::Accumulator::set, load_term(variable), assign.where);
  }

  GraphState& state_;
  Recording& recording_;
  Assign assign_;
};

}  // namespace

Ref record_assignment(const LeftSide& left, ir::Accumulator accumulator, TermPtr value, Where where) {
  Ref target = left.new_state.empty() ? left.ref : declare_state(left.new_state, *value, where);
  if (holds_floats(target.tensor.type())) value = as_float(value);
  Assign assign{.target = target,
                .accumulator = accumulator,
                .reset = left.reset,
                .value = std::move(value),
                .where = where};
  Recorder(*Internals::state(target.tensor), std::move(assign)).record(left.logic);
  return target;
}

void collect_iterators(const std::vector<IndexTerms>& indices, std::vector<IteratorPtr>& iterators) {
  for (const IndexTerms& index : indices) {
    for (const auto& term : index.terms) {
      if (term.lookup != nullptr) {
        collect_iterators(term.lookup->indices, iterators);
      } else if (std::ranges::find(iterators, term.iterator) == iterators.end()) {
        iterators.push_back(term.iterator);
      }
    }
  }
}

AssignPtr fill_statement(GraphState& state, TensorId id, Field field, double number) {
  return std::make_shared<const Assign>(Assign{
      .target = state.ref(id, field), .value = Internals::term(number), .where = state.tensors[id].where});
}

}  // namespace graft::detail
