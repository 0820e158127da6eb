#include "framework/tensor/detail/record.h"

#include <algorithm>

#include "framework/base/error.h"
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
  state->recording();
  const Tensor declared =
      state->add({.kind = TensorKind::state,
                  .name = text(state->name_of(served.id()), '.', name),
                  .where = where,
                  .stored = std::make_unique<Stored>(Stored{.saved = Saved::with_training})},
                 {}, false);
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
    state_.id_of(assign_.target.tensor);
    for (const Ref& operand : operands_of(*assign_.value)) state_.id_of(operand.tensor);
    for_each_read(assign_, [&](const Ref& ref) { state_.id_of(ref.tensor); });
    check_target();
    const std::vector<Ref> operands = operands_of(*assign_.value);
    if (assign_.target.slot_of ||
        std::ranges::any_of(operands, [](const Ref& ref) { return ref.slot_of.has_value(); })) {
      use_slots(logic, operands);
    } else {
      use_logic(logic);
    }
    collect_iterators(assign_.target.indices, assign_.iterators);
    for_each_leaf(*assign_.value, [&](const Term& leaf) {
      if (leaf.ref) collect_iterators(leaf.ref->indices, assign_.iterators);
      collect_iterators(leaf.indices, assign_.iterators);
    });
    if (recording_.op == nullptr) {
      for_each_read(assign_, [&](const Ref& ref) { state_.tensors[ref.id()].is_forward_root = false; });
      if (assign_.target.field == Field::value) state_.tensors[assign_.target.id()].is_forward_root = false;
    }
    if (std::ranges::any_of(operands, [](const Ref& ref) { return ref.replica.has_value(); })) {
      add_merging(std::ranges::count(operands, Ref::every_replica, &Ref::replica) > 0);
    } else {
      add(std::move(assign_));
    }
  }

 private:
  [[noreturn]] void fail(const std::string& fault) const { throw state_.error_in(assign_, fault); }

  void check_target() const {
    const TensorRecord& target = state_.tensors[assign_.target.id()];
    if (assign_.reset && assign_.accumulator == ir::Accumulator::set)
      fail("a reset needs an accumulator other than set");
    if (assign_.target.field == Field::grad) {
      const bool only_adds = !assign_.reset && (assign_.accumulator == ir::Accumulator::add ||
                                                assign_.accumulator == ir::Accumulator::sub);
      if (recording_.op != nullptr && assign_.target.id() < recording_.op->result && !only_adds)
        fail("an operator only adds to an operand's gradient, since other consumers add to it too");
      return;
    }
    if (target.kind == TensorKind::input) fail("an input is the caller's memory, and cannot be assigned to");
    if (target.kind == TensorKind::constant) fail("a constant cannot be assigned to");
    if (state_.scopes[target.scope].counter == assign_.target.id())
      fail("a loop's counter cannot be assigned to");
    if (recording_.op == nullptr) return;
    const bool is_own = target.kind == TensorKind::computed && assign_.target.id() >= recording_.op->result;
    if (!is_own && (target.stored == nullptr || !target.stored->stages)) {
      fail("an operator writes only its result, its temporaries, gradients and staged state");
    }
  }

  void use_slots(const std::string& logic, std::vector<Ref> refs) {
    if (!logic.empty()) fail("slots bring their operator's projections, so they take no logic");
    refs.push_back(assign_.target);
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

  void use_logic(const std::string& source) {
    shape::Logic logic = shape::Logic::parse(source.empty() ? "." : source);
    logic.result_is_free = true;
    std::vector<shape::ShapeId> members{assign_.target.rest};
    assign_.target.member = 0;
    assign_.value = map_refs(assign_.value, [&](Ref& ref) {
      const auto known = logic.spec == nullptr
                             ? std::ranges::find(members.begin() + 1, members.end(), ref.rest)
                             : members.end();
      ref.member = static_cast<size_t>(known - members.begin());
      if (known == members.end()) members.push_back(ref.rest);
    });
    assign_.logic = state_.solver.constrain(text("the assignment at ", to_string(assign_.where)),
                                            std::move(logic), std::move(members));
  }

  void add(Assign assign) {
    const auto& indices = assign.target.indices;
    const auto fixed = static_cast<size_t>(std::ranges::find_if(indices, has_iterators) - indices.begin());
    if (assign.reset && fixed > 0) return reset_slice(std::move(assign), fixed);
    recording_.steps.emplace_back(std::make_shared<const Assign>(std::move(assign)));
  }

  // The replica axis becomes one statement a replica, as the compiler is free to reorder any other reduction.
  void add_merging(bool reduces_replicas) {
    const Communicator& replicas = *state_.options.replicas;
    const int turns = reduces_replicas ? replicas.size() : 1;
    if (turns > 1 && !ir::accumulator_info(assign_.accumulator).any_order)
      fail("the replicas collide, which set, power and relu-gate do not allow");
    for (int turn = 0; turn < turns; ++turn) {
      Assign part = assign_;
      part.reset = assign_.reset && turn == 0;
      part.value = map_refs(assign_.value, [&](Ref& ref) {
        // Later turns must still see the target as it was.
        const bool is_target = ref.id() == assign_.target.id() && ref.field == assign_.target.field;
        if (is_target && turns > 1 && !ref.replica) ref.replica = replicas.rank();
        if (ref.replica) read_from_buffer(ref, ref.replica == Ref::every_replica ? turn : *ref.replica);
      });
      add(std::move(part));
    }
  }

  // A merge buffer has a leading replica axis, and is filled just before the statement.
  void read_from_buffer(Ref& ref, int replica) {
    const Size replicas = state_.options.replicas->size();
    Tensor& buffer = buffers_[{ref.id(), ref.field}];
    if (!buffer) {
      const Shape shape{.output = {replicas, state_.shape_of(ref.id()).elements()}};
      buffer = state_.add_variable(ref.field == Field::grad ? ".grad.merge" : ".merge", ref.id(), shape,
                                   ref.tensor.type(), assign_.where);
      recording_.steps.emplace_back(ExchangeStep{state_.ref(ref.id(), ref.field), Internals::id(buffer)});
    }
    ref.indices.insert(ref.indices.begin(), IndexTerms{.offset = replica});
    ref.indexed.insert(ref.indexed.begin(), replicas);
    ref.tensor = buffer;
    ref.field = Field::value;
    ref.replica.reset();
  }

  // The IR resets whole nodes, so a slice is accumulated in a variable and then copied into place.
  void reset_slice(Assign assign, size_t fixed) {
    Ref slice = assign.target;
    Ref& inner = assign.target;
    const auto cut = static_cast<ptrdiff_t>(fixed);
    inner.indices.erase(inner.indices.begin(), inner.indices.begin() + cut);
    inner.indexed.erase(inner.indexed.begin(), inner.indexed.begin() + cut);
    const Shape shape{.output = {product(inner.indexed) * state_.solver.close(inner.rest).elements()}};
    inner.tensor = state_.add_variable(".slice", slice.id(), shape, slice.tensor.type(), assign_.where);
    inner.field = Field::value;
    recording_.steps.emplace_back(std::make_shared<const Assign>(assign));

    const Ref whole = state_.ref(inner.id());
    slice = {.tensor = slice.tensor,
             .field = slice.field,
             .indices = {slice.indices.begin(), slice.indices.begin() + cut},
             .indexed = {slice.indexed.begin(), slice.indexed.begin() + cut},
             .rest = whole.rest};
    record_assignment({.ref = std::move(slice)}, ir::Accumulator::set, load_term(whole), assign_.where);
  }

  GraphState& state_;
  Recording& recording_;
  Assign assign_;
  std::map<std::pair<TensorId, Field>, Tensor> buffers_;
};

}  // namespace

Ref record_assignment(const LeftSide& left, ir::Accumulator accumulator, TermPtr value, Where where) {
  Ref target = left.new_state.empty() ? left.ref : declare_state(left.new_state, *value, where);
  if (holds_floats(target.tensor.type())) value = as_float(value);
  Recorder(*Internals::state(target.tensor), {.target = target,
                                              .accumulator = accumulator,
                                              .reset = left.reset,
                                              .value = std::move(value),
                                              .where = where})
      .record(left.logic);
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
