#include "framework/tensor/scan.h"

#include <algorithm>
#include <set>

#include "framework/base/error.h"
#include "framework/tensor/detail/reach.h"

namespace graft {
namespace {

using namespace detail;

Indices followed_by(Indices indices, const Index& last) {
  indices.push_back(last);
  return indices;
}

// Iterators for the axes before the scanned one.
Indices leading(const Shape& shape, int axis) {
  const Sizes sizes = shape.sizes();
  return iterate(Sizes(sizes.begin(), sizes.begin() + axis));
}

// The values of one scope that backprop code reads and does not write itself.
class BackpropReads {
 public:
  BackpropReads(const GraphState& state, ScopeId scope) : state_(state), scope_(scope) {}

  std::set<TensorId> of(const std::vector<TensorId>& roots) {
    note(BackpropStep{roots, scope_});
    return needed_;
  }

 private:
  void note(const Steps& steps) {
    for (const Step& step : steps) std::visit([&](const auto& kind) { note(kind); }, step);
  }

  void note(const AssignPtr& assign) {
    for_each_read(*assign, [&](const Ref& ref) {
      const bool is_own =
          state_.tensors[ref.id()].scope == scope_ && state_.scopes[scope_].counter != ref.id();
      if (ref.field == Field::value && is_own && !written_.contains(ref.id())) needed_.insert(ref.id());
    });
    if (assign->target.field == Field::value) written_.insert(assign->target.id());
  }

  // The backprop of a scan inside this one holds such a step too.
  void note(const BackpropStep& backprop) {
    const auto is_inside = [&](TensorId id) {
      return state_.tensors[id].scope == backprop.within && state_.tensors[id].has_grad;
    };
    for (const TensorId id : reach(state_, backprop.roots, is_inside)) note(state_.tensors[id].backprop);
  }

  template <class Other>
  void note(const Other& step) {
    if constexpr (requires { step.body; }) note(step.body);
  }

  const GraphState& state_;
  ScopeId scope_;
  std::set<TensorId> needed_;
  std::set<TensorId> written_;
};

// Forward, one loop runs the body and saves what its backprop reads. Backward, a second loop restores that
// and runs the body's backprop. Carries live in histories of length + 1 entries, and so do their gradients.
class Scanner {
 public:
  Scanner(GraphState& state, const ScanOptions& options, Size length, Where where)
      : state_(state),
        options_(options),
        length_(std::move(length)),
        where_(where),
        scope_(state.add_scope()) {}

  ScanResult build(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
                   const std::function<ScanResult(const ScanStep&)>& body) {
    for (const Tensor& carry : initial) histories_.push_back(stack(".history", carry, length_ + 1, 0));
    state_.record({.scope = scope_, .is_differentiable = is_differentiable_},
                  [&] { trace(initial, sequences, body); });
    for (const Tensor& output : traced_.outputs)
      stacked_.push_back(stack(".stacked", output, length_, options_.axis));
    const Tensor core = make_core(initial);

    ScanResult result;
    for (size_t i = 0; i < initial.size(); ++i) {
      const Place last = entry(histories_[i].value(), options_.reversed ? Size(0) : length_, initial[i]);
      result.carries.push_back(view("scan", last, core));
    }
    for (const Tensor& outputs : stacked_) result.outputs.push_back(view("scan", outputs.value(), core));
    return result;
  }

 private:
  // A variable with one more axis than the tensor.
  Tensor stack(const std::string& role, const Tensor& like, const Size& length, int axis) {
    // After a given name, as derived ones would nest without end in a chain of scans.
    const TensorRecord& model = state_.tensors[state_.id_of(like)];
    const auto named_by = model.name.empty() && !model.is_argument ? model.named_by : state_.id_of(like);
    const Tensor variable =
        state_.add_variable(role, named_by, like.shape().inserted(axis, length), like.type(), where_);
    TensorRecord& record = state_.tensors[Internals::id(variable)];
    record.has_grad = is_differentiable_ && holds_floats(like.type());
    return variable;
  }

  std::vector<Tensor> stacks() const {
    std::vector<Tensor> all = histories_;
    all.insert(all.end(), stacked_.begin(), stacked_.end());
    return all;
  }

  static Place entry(const Place& history, const Index& index, const Tensor& like) {
    return history(index).reshaped(like.shape());
  }
  Index before() const { return lookup(counter_) + (options_.reversed ? 1 : 0); }
  Index after() const { return lookup(counter_) + (options_.reversed ? 0 : 1); }

  Tensor view(const std::string& name, const Place& source, const Tensor& dependency = {}) const {
    std::vector<Tensor> operands{source.tensor()};
    if (dependency) operands.push_back(dependency);
    return make_op({.name = name,
                    .operands = operands,
                    .shape = source.shape(),
                    .type = source.tensor().type(),
                    .forward = [&](const Slots& s) { s.v = source; }},
                   where_);
  }

  Tensor slice(const Tensor& sequence) const {
    const Shape shape = sequence.shape().replaced(options_.axis, {});
    const Indices outer = leading(shape, options_.axis);
    return make_op({.name = "slice",
                    .operands = {sequence},
                    .shape = shape,
                    .projections = {outer, followed_by(outer, lookup(counter_))},
                    .type = sequence.type(),
                    .requirements = {{.left = sequence.size(options_.axis),
                                      .right = length_,
                                      .what = "the length of a scanned sequence"}},
                    .forward = [](const Slots& s) { s.v = s.v1; }},
                   where_);
  }

  void trace(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
             const std::function<ScanResult(const ScanStep&)>& body) {
    counter_ = state_.add_variable("", {}, {}, ElementType::i32, where_).named("step");
    state_.scopes[scope_].counter = Internals::id(counter_);
    ScanStep step{.index = counter_};
    for (size_t i = 0; i < initial.size(); ++i)
      step.carries.push_back(view("carry", entry(histories_[i].value(), before(), initial[i])));
    for (const Tensor& sequence : sequences) step.slices.push_back(slice(sequence));
    first_of_body_ = state_.tensors.size();
    traced_ = body(step);
    if (traced_.carries.size() != initial.size()) {
      throw Error(text("scan (", to_string(where_), "): the body gives ", traced_.carries.size(),
                       " carries for ", initial.size()));
    }
    for (size_t i = 0; i < initial.size(); ++i) {
      const Tensor& next = traced_.carries[i];
      if (next.sizes() != initial[i].sizes() || next.type() != initial[i].type()) {
        throw Error(text("scan (", to_string(where_), "): the carry ",
                         state_.describe(state_.id_of(initial[i])), " of shape ",
                         to_string(initial[i].shape()), " comes back as ",
                         state_.describe(state_.id_of(next)), " of shape ", to_string(next.shape()),
                         next.type() != initial[i].type() ? " and another type" : ""));
      }
    }
  }

  // Calls `f(step's place, stack's place)` for each carry and output that the body gives.
  void for_each_result(Field field, const std::function<void(const Place&, const Place&)>& f) const {
    const auto place = [&](const Tensor& tensor) {
      return Internals::place(state_.ref(state_.id_of(tensor), field), where_);
    };
    for (size_t i = 0; i < histories_.size(); ++i) {
      f(place(traced_.carries[i]), entry(place(histories_[i]), after(), traced_.carries[i]));
    }
    for (size_t i = 0; i < stacked_.size(); ++i) {
      const Indices outer = leading(traced_.outputs[i].shape(), options_.axis);
      f(place(traced_.outputs[i]).at(outer), place(stacked_[i]).at(followed_by(outer, lookup(counter_))));
    }
  }

  Steps in_loop(const std::function<void()>& body) { return state_.record({.scope = scope_}, body); }

  LoopStep loop(bool is_backward, Steps body) const {
    return {scope_,      Internals::id(counter_), length_, options_.reversed != is_backward,
            is_backward, std::move(body)};
  }

  Tensor make_core(const std::vector<Tensor>& initial) {
    std::vector<TensorId> roots;
    for_each_result(Field::value, [&](const Place& result, const Place&) {
      roots.push_back(Internals::id(result.tensor()));
    });
    TensorRecord core{.role = "scan", .where = where_, .is_forward_root = false, .is_backprop_root = false};
    const std::vector<TensorId> body = reach(state_, roots, [&](TensorId id) {
      if (state_.tensors[id].scope != scope_) core.operands.push_back(id);
      return state_.tensors[id].scope == scope_;
    });
    for (const TensorId id : body)
      std::ranges::copy(state_.tensors[id].stages, std::back_inserter(core.stages));
    for (const Tensor& carry : initial) core.operands.push_back(state_.id_of(carry));
    const auto has_grad = [&](TensorId id) { return state_.tensors[id].has_grad; };
    core.requires_grad =
        std::ranges::any_of(body, [&](TensorId id) { return state_.tensors[id].requires_grad; });
    for (const Tensor& stack : stacks()) std::erase(core.operands, state_.id_of(stack));
    core.has_grad =
        is_differentiable_ && (core.requires_grad || std::ranges::any_of(core.operands, has_grad));
    for (const Tensor& stack : stacks()) core.operands.push_back(state_.id_of(stack));

    Steps forward = in_loop([&] {
      for_each_result(Field::value, [](const Place& result, const Place& slot) { slot = result; });
    });
    Steps backward;
    for (const TensorId id : BackpropReads(state_, scope_).of(roots)) save_and_restore(id, forward, backward);
    Steps seeds = in_loop([&] {
      for_each_result(Field::grad, [](const Place& result, const Place& slot) { result += slot; });
    });
    backward.emplace_back(BackpropStep{roots, scope_, std::move(seeds)});

    const Index start = options_.reversed ? length_ : Size(0);
    core.forward = state_.record({.scope = state_.current_scope()}, [&] {
      for (size_t i = 0; i < initial.size(); ++i)
        entry(histories_[i].value(), start, initial[i]) = initial[i];
    });
    core.forward.emplace_back(loop(false, std::move(forward)));
    core.backprop =
        state_.record({.steps = {loop(true, std::move(backward))}, .scope = state_.current_scope()}, [&] {
          for (size_t i = 0; i < initial.size(); ++i) {
            if (!state_.tensors[state_.id_of(initial[i])].has_grad || !is_differentiable_) continue;
            Internals::place(state_.ref(state_.id_of(initial[i]), Field::grad), where_) +=
                entry(histories_[i].grad(), start, initial[i]);
          }
        });
    for (const TensorId id : core.operands) state_.tensors[id].is_backprop_root = false;
    for (const TensorId id : roots) state_.tensors[id].is_backprop_root = false;
    const Tensor added = state_.add(std::move(core), OpenShape::exactly({}), false);
    // The stacks have gradients when the scan does, which in each routine depends on what is frozen.
    for (const Tensor& stack : stacks()) {
      TensorRecord& record = state_.tensors[state_.id_of(stack)];
      record.owner = Internals::id(added);
      record.has_grad = record.has_grad && added.has_grad();
    }
    return added;
  }

  void save_and_restore(TensorId id, Steps& forward, Steps& backward) {
    const Tensor value = state_.handle(id);
    Steps restoring = state_.tensors[id].forward;  // Carries and slices can simply be read again.
    if (id >= first_of_body_) {
      const Tensor saved =
          state_.add_variable(".saved", id, value.shape().inserted(0, length_), value.type(), where_);
      const Place slot = entry(saved.value(), lookup(counter_), value);
      std::ranges::move(in_loop([&] { slot = value; }), std::back_inserter(forward));
      restoring = in_loop([&] { value.value() = slot; });
    }
    for_each_assign(restoring, [&](Assign assign) {
      assign.restores = true;
      backward.emplace_back(std::make_shared<const Assign>(std::move(assign)));
    });
  }

  GraphState& state_;
  const ScanOptions& options_;
  Size length_;
  Where where_;
  ScopeId scope_;
  bool is_differentiable_ = state_.is_differentiable();
  Tensor counter_;
  TensorId first_of_body_ = 0;
  ScanResult traced_;
  std::vector<Tensor> histories_;
  std::vector<Tensor> stacked_;
};

}  // namespace

ScanResult scan(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
                const std::function<ScanResult(const ScanStep&)>& body, const ScanOptions& options,
                Where where) {
  const std::string name = text("scan (", to_string(where), "): ");
  if (sequences.empty() && (initial.empty() || !options.length))
    throw Error(name + "it needs a sequence, or a carry and a length");
  if (options.axis < 0) throw Error(name + "its axis counts from the front, and cannot be negative");
  const auto state = Internals::state(sequences.empty() ? initial[0] : sequences[0]);
  const Size length = options.length ? *options.length : sequences[0].size(options.axis);
  return Scanner(*state, options, length, where).build(initial, sequences, body);
}

}  // namespace graft
