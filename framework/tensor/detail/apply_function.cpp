// Writes a call out as operators, so that gradients flow through it. Each statement becomes one, which makes
// a new version of its target, and the body's own tensors are copied.
//
//   f(x, y):  y = tanh(x);  y *= x          =>          t = tanh(x);  y1 = t;  y2 = y1 * x

#include "framework/tensor/detail/apply_function.h"

#include <algorithm>
#include <set>
#include <utility>

#include "framework/tensor/detail/copy_tensors.h"
#include "framework/tensor/detail/derive.h"
#include "framework/tensor/detail/record.h"
#include "framework/tensor/detail/spell_out.h"

namespace graft::detail {
namespace {

// Writes the code of the operator that gives a statement's target as the statement leaves it.
class NewVersion {
 public:
  NewVersion(GraphState& state, const Assign& assign) : state_(state), assign_(assign) {}

  void write(const Slots& s) const {
    using enum ir::Accumulator;
    const ir::Accumulator accumulator = assign_.accumulator;
    const ir::AccumulatorInfo& info = ir::accumulator_info(accumulator);
    const Expr old = assign_.reset ? Expr(info.neutral) : Expr(assign_.target.tensor.value());
    const bool takes_extreme = accumulator == max || accumulator == min;
    const ElementType type = s.v.tensor().type();
    const bool starts_anew = accumulator == set ? reaches_every_element() : takes_extreme && assign_.reset;
    if (starts_anew) return add_statement(s.v, accumulator, assign_.value);
    if (accumulator == add || accumulator == sub) {
      if (!assign_.reset) s.v = old;
      return add_statement(s.v, accumulator, assign_.value);
    }

    // Backprop cannot be derived from a value that is overwritten, so the right side is kept by itself.
    if (takes_extreme) {
      const Place extreme = s.temp("extreme", s.v.shape(), arithmetic_type(type));
      add_statement(extreme, accumulator, assign_.value);
      s.v = operation(info.op, old, extreme);
      return;
    }
    const Place right = s.temp("right", s.v.shape(), type_of_right_side());
    const Place is_written = s.temp("is_written", s.v.shape(), ElementType::i32);
    state_.recording().steps.emplace_back(
        fill_statement(state_, Internals::id(right.tensor()), Field::value, 1));
    add_statement(right, set, assign_.value);
    add_statement(is_written, set, make_term(ir::Op::first, {Internals::term(1), assign_.value}));
    // With the target's type, so that the `select` does not round the integers that stay to floats.
    const Place combined = s.temp("combined", s.v.shape(), type);
    combined = operation(info.op, old, right);
    s.v = select(is_written, combined, old);
  }

 private:
  // Only a statement's result is narrowed: in `integers *= 0.5`, the factor stays a float.
  ElementType type_of_right_side() const {
    return holds_integers(assign_.target.type()) ? Internals::expr(assign_.value).type() : ElementType::f32;
  }

  // Indices and specs may pick a part of the target, or skip iterations as padding.
  bool reaches_every_element() const {
    bool has_indices = !assign_.target.indices.empty();
    for_each_read(assign_, [&](const Ref& ref) { has_indices |= !ref.indices.empty(); });
    return !has_indices && !state_.solver.has_spec(assign_.logic.value());
  }

  // One with the statement's iterations and projections.
  void add_statement(const Place& target, ir::Accumulator accumulator, TermPtr value) const {
    Assign added = assign_;
    added.target.tensor = target.tensor();
    added.accumulator = accumulator;
    added.reset = false;
    added.value = std::move(value);
    state_.recording().steps.emplace_back(std::make_shared<const Assign>(std::move(added)));
  }

  GraphState& state_;
  const Assign& assign_;
};

bool has_random_terms(const Steps& steps) {
  bool found = false;
  for_each_assign(steps, [&](const Assign& assign) {
    for_each_leaf(*assign.value, [&](const Term& leaf) { found |= leaf.op == ir::Op::random; });
  });
  return found;
}

// Whether several factors may land on one element: along an axis, or at an index that is looked up.
bool multiplies_along_axis(GraphState& state, const Assign& statement) {
  using enum ir::Accumulator;
  if (statement.accumulator != mul && statement.accumulator != div) return false;
  const Assign assign = spelled_out(state, statement);
  std::set<IteratorPtr> in_target;
  for (const IndexTerms& index : assign.target.indices) {
    for (const IndexTerms::Scaled& term : index.terms) in_target.insert(term.iterator);
  }
  return std::ranges::any_of(assign.iterators, [&](const IteratorPtr& iterator) {
    return iterator->extent != 1 && !in_target.contains(iterator);
  });
}

class CallExpander {
 public:
  CallExpander(GraphState& state, TensorId function, Where where)
      : state_(state),
        copier_(state, text("apply (", to_string(where), ") cannot go through ", state.describe(function),
                            ", as ")) {}

  // Gives the arguments as the call leaves them.
  std::vector<Tensor> call(TensorId function, const std::vector<Tensor>& arguments) {
    const Callable& callable = *state_.tensors[function].callable;
    if (!callable.body) copier_.fail(state_.describe(function) + " has no body");
    if (!running_.insert(function).second) copier_.fail("it is recursive");
    if (has_random_terms(*callable.body)) copier_.fail("it draws random numbers");
    copier_.enter(callable.body_scope);
    for (size_t i = 0; i < arguments.size(); ++i) copier_.replace(callable.parameters[i], arguments[i]);
    expand(*callable.body);
    std::vector<Tensor> afterwards = copier_.copy(callable.parameters);
    copier_.leave(callable.body_scope);
    running_.erase(function);
    return afterwards;
  }

  [[noreturn]] void refuse_write_to(TensorId id) const {
    copier_.fail(text("it writes ", state_.describe(id), ", which is neither its result nor its own tensor"));
  }

 private:
  void expand(const Steps& steps) {
    for (const Step& step : steps) {
      if (const auto* assign = std::get_if<AssignPtr>(&step)) {
        expand(*assign);
      } else if (const auto* block = std::get_if<BlockStep>(&step)) {
        expand(*block);
      } else if (const auto* inner = std::get_if<CallStep>(&step)) {
        expand(*inner);
      } else {
        copier_.fail(
            "its body has more than statements and calls: use scan for a loop, and select for a when");
      }
    }
  }

  // A call computes the tensors of a piece of code wherever that is included, but each has only one copy.
  void expand(const BlockStep& block) {
    for (TensorId id = block.made.first; id < block.made.end; ++id) {
      if (copier_.has_copy(id) && !state_.tensors[id].forward.empty()) {
        copier_.fail(text("the code '", block.name, "' computes ", state_.describe(id),
                          " a second time: make that code a function"));
      }
    }
    expand(block.body);
  }

  void expand(const AssignPtr& assign) {
    if (multiplies_along_axis(state_, *assign)) {
      copier_.fail(text("the statement at ", to_string(assign->where),
                        " may multiply several values into one element: use cumprod outside the function"));
    }
    std::vector<TensorId> used;
    const auto use = [&](const Ref& ref) {
      if (ref.field == Field::grad) copier_.fail("it uses the gradient of " + state_.describe(ref.id()));
      used.push_back(ref.id());
    };
    use(assign->target);
    for_each_read(*assign, use);
    const Tensor old = versions_of(used).front();

    const AssignPtr copy = std::get<AssignPtr>(copier_.on_copies({assign}).front());
    const OpSpec spec{
        .name = "statement", .shape = old.shape(), .type = old.type(), .forward = [&](const Slots& s) {
          NewVersion(state_, *copy).write(s);
        }};
    update(assign->target.id(), make_op(old.graph(), spec, assign->where));
  }

  void expand(const CallStep& inner) {
    const TensorId callee = Internals::id(copier_.copy({inner.callee}).front());
    const std::vector<Tensor> before = versions_of(inner.arguments);
    const std::vector<Tensor> after = call(callee, before);
    for (size_t i = 0; i < before.size(); ++i) {
      if (!after[i].is(before[i])) update(inner.arguments[i], after[i]);
    }
  }

  void update(TensorId id, const Tensor& version) {
    if (!copier_.is_in_body(state_.tensors[id].scope)) refuse_write_to(id);
    copier_.replace(id, version);
    state_.roots.make_internal(Internals::id(version));
  }

  // A tensor of the body is computed where it is first used.
  std::vector<Tensor> versions_of(const std::vector<TensorId>& ids) {
    const TensorId first_copy = state_.tensors.size();
    std::vector<Tensor> versions = copier_.copy(ids);
    const TensorId end = state_.tensors.size();
    for (TensorId id = first_copy; id < end; ++id) complete_copy(id);
    return versions;
  }

  void complete_copy(TensorId id) {
    TensorRecord& record = state_.tensors[id];
    if (record.scan != nullptr) copier_.fail("its body has a scan, at " + to_string(record.where));
    for_each_assign(record.forward, [&](const Assign& assign) {
      if (state_.tensors[assign.target.id()].stored != nullptr) copier_.fail("it draws random numbers");
    });
    const auto has_grad = [&](TensorId operand) { return state_.tensors[operand].has_grad; };
    if (!record.copies_may_have_grad || !state_.is_differentiable()) return;
    if (std::ranges::none_of(record.operands, has_grad)) return;
    if (record.backprop.empty()) record.backprop = derive_backprop(state_, id, /*is_pointwise=*/false);
    record.has_grad = true;
  }

  GraphState& state_;
  TensorCopier copier_;
  std::set<TensorId> running_;
};

}  // namespace

Tensor apply_function(GraphState& state, TensorId function, const std::vector<TensorId>& arguments,
                      Where where) {
  const Tensor model = state.handle(state.tensors[function].callable->parameters.back());
  const auto filled_with = [&](const std::string& name, const Expr& value) {
    const auto forward = [&](const Slots& s) { s.v = value; };
    return make_op(model.graph(),
                   {.name = name, .shape = model.shape(), .type = model.type(), .forward = forward}, where);
  };
  std::vector<Tensor> before;
  for (const TensorId id : arguments) before.push_back(state.handle(id));
  before.push_back(filled_with("zeros", 0));
  state.roots.make_internal(Internals::id(before.back()));

  CallExpander expander(state, function, where);
  const std::vector<Tensor> after = expander.call(function, before);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!after[i].is(before[i])) expander.refuse_write_to(arguments[i]);
    state.roots.add_operator({arguments[i]}, state.tensors[Internals::id(after.back())].has_grad);
  }
  return filled_with(state.name_of(function), after.back());
}

}  // namespace graft::detail
