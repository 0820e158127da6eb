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
    const bool starts_anew = accumulator == set ? reaches_every_element() : takes_extreme && assign_.reset;
    if (starts_anew) return add_statement(s.v, accumulator, assign_.value);
    if (accumulator == add || accumulator == sub) {
      if (!assign_.reset) s.v = old;
      return add_statement(s.v, accumulator, assign_.value);
    }

    // Backprop cannot be derived from a value that is overwritten, so the right side is kept by itself.
    const Place right = s.temp("right", s.v.shape(), s.v.tensor().type());
    const Expr combined = operation(info.op, old, right);
    if (takes_extreme) {
      add_statement(right, accumulator, assign_.value);
      s.v = combined;
      return;
    }
    const Place is_written = s.temp("is_written", s.v.shape(), ElementType::i32);
    state_.recording().steps.emplace_back(
        fill_statement(state_, Internals::id(right.tensor()), Field::value, 1));
    add_statement(right, set, assign_.value);
    add_statement(is_written, set, make_term(ir::Op::first, {Internals::term(1), assign_.value}));
    s.v = select(is_written, combined, old);
  }

 private:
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
        expand(block->body);
      } else if (const auto* inner = std::get_if<CallStep>(&step)) {
        expand(*inner);
      } else {
        copier_.fail(
            "its body has more than statements and calls: use scan for a loop, and select for a when");
      }
    }
  }

  void expand(const AssignPtr& assign) {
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
    if (record.scan != nullptr) copier_.fail("its body has a scan");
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
