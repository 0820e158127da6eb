// A scan traces its body once, and becomes one tensor, the *core*, whose code is two loops. For the body
// h = tanh(w * h + x):
//
//   forward     history[0] = initial
//               for t:            h = tanh(w * history[t] + x[t]);  history[t + 1] = h;  saved[t] = h
//
//   backprop    for t, reversed:  h = saved[t];  h.grad += relay.grad;  relay.grad = 0;  the body's backprop
//               initial.grad += relay.grad
//
// Each carry has a *history* of length + 1 entries, and each output is *stacked*. The scan's results are
// copies out of those, and have the core as an operand so that it runs first. A carry's gradient is needed
// for one round only, so it needs no history: a *relay* hands it from each round to the one before.

#include "framework/tensor/scan.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <vector>

#include "framework/base/error.h"
#include "framework/tensor/detail/backprop_reads.h"
#include "framework/tensor/detail/reach.h"
#include "framework/tensor/detail/scan_record.h"

namespace graft {
namespace {

using namespace detail;

// Histories and saved values have their rounds first, whichever axis is scanned.
constexpr int history_axis = 0;

Indices followed_by(Indices indices, const Index& last) {
  indices.push_back(last);
  return indices;
}

// Iterators for the axes before the scanned one.
Indices leading(const Shape& shape, int axis) {
  const Sizes sizes = shape.sizes();
  return iterate(Sizes(sizes.begin(), sizes.begin() + axis));
}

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
    for (const Tensor& carry : initial) {
      histories_.push_back(variable(".history", carry, carry.shape().inserted(history_axis, length_ + 1)));
      relays_.push_back(with_grad(variable(".relay", carry, carry.shape())));
    }
    state_.record({.scope = scope_, .is_differentiable = is_differentiable_},
                  [&] { trace(initial, sequences, body); });
    for (const Tensor& output : traced_.outputs)
      stacked_.push_back(
          with_grad(variable(".stacked", output, output.shape().inserted(options_.axis, length_))));
    const Tensor core = make_core(initial);
    state_.tensors[Internals::id(core)].scan =
        std::make_shared<const ScanRecord>(scan_record(initial, sequences));

    ScanResult result;
    for (size_t i = 0; i < initial.size(); ++i)
      result.carries.push_back(carried("scan", i, last_entry(), core));
    for (const Tensor& outputs : stacked_) result.outputs.push_back(all_rounds(outputs, core));
    return result;
  }

 private:
  Tensor variable(const std::string& role, const Tensor& like, const Shape& shape) {
    // It is named after a given name, as derived ones would nest without end in a chain of scans.
    const TensorId id = state_.id_of(like);
    const TensorRecord& model = state_.tensors[id];
    const bool has_own_name = !model.name.empty() || model.is_argument;
    return state_.add_variable({.role = role,
                                .named_by = has_own_name ? id : model.named_by,
                                .shape = shape,
                                .type = like.type(),
                                .where = where_});
  }

  Tensor with_grad(const Tensor& variable) {
    state_.tensors[Internals::id(variable)].has_grad = is_differentiable_ && holds_floats(variable.type());
    return variable;
  }

  std::vector<Tensor> stacks() const {
    std::vector<Tensor> all = histories_;
    all.insert(all.end(), relays_.begin(), relays_.end());
    all.insert(all.end(), stacked_.begin(), stacked_.end());
    return all;
  }

  // One round's part of a history, in the tensor's own rows.
  static Place entry(const Place& history, const Index& index, const Tensor& like) {
    return history(index).reshaped(like.shape());
  }

  // Positions in a history. A reversed scan fills it from the end.
  Index first_entry() const { return options_.reversed ? length_ : Size(0); }
  Index last_entry() const { return options_.reversed ? Size(0) : length_; }
  Index before() const { return lookup(counter_) + (options_.reversed ? 1 : 0); }
  Index after() const { return lookup(counter_) + (options_.reversed ? 0 : 1); }

  // An operator that reads a carry from its history, and hands its gradient to the relay.
  Tensor carried(const std::string& name, size_t carry, const Index& index, const Tensor& core = {}) const {
    const Tensor& history = histories_[carry];
    const Tensor& relay = relays_[carry];
    std::vector<Tensor> operands{history, relay};
    if (core) operands.push_back(core);
    return make_op({.name = name,
                    .operands = operands,
                    .shape = relay.shape(),
                    .type = relay.type(),
                    .forward = [&](const Slots& s) { s.v = entry(history.value(), index, relay); },
                    .backprop = [](const Slots& s) { s.g2 += s.g; }},
                   where_);
  }

  Tensor all_rounds(const Tensor& stacked, const Tensor& core) const {
    return make_op({.name = "scan",
                    .operands = {stacked, core},
                    .shape = stacked.shape(),
                    .type = stacked.type(),
                    .forward = [&](const Slots& s) { s.v = stacked.value(); }},
                   where_);
  }

  // The sequence's part for the current round.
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

  // Calls the body once, on tensors that stand for any round.
  void trace(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences,
             const std::function<ScanResult(const ScanStep&)>& body) {
    counter_ = state_.add_variable({.name = "step", .type = ElementType::i32, .where = where_});
    state_.scopes[scope_].counter = Internals::id(counter_);
    step_.index = counter_;
    for (size_t i = 0; i < initial.size(); ++i) step_.carries.push_back(carried("carry", i, before()));
    for (const Tensor& sequence : sequences) step_.slices.push_back(slice(sequence));
    first_of_body_ = state_.tensors.size();
    traced_ = body(step_);
    require_same_carries(initial);
  }

  void require_same_carries(const std::vector<Tensor>& initial) const {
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

  Place place(const Tensor& tensor, Field field) const {
    return Internals::place(state_.ref(state_.id_of(tensor), field), where_);
  }

  // Calls `f` on each output that the body gives, and on this round's slot for it in its stack.
  void for_each_output(Field field,
                       const std::function<void(const Place& result, const Place& slot)>& f) const {
    for (size_t i = 0; i < stacked_.size(); ++i) {
      const Tensor& output = traced_.outputs[i];
      const Indices outer = leading(output.shape(), options_.axis);
      f(place(output, field).at(outer), place(stacked_[i], field).at(followed_by(outer, lookup(counter_))));
    }
  }

  // The statements that `write` makes, for inside and for around the loops.
  Steps in_loop(const std::function<void()>& write) { return state_.record({.scope = scope_}, write); }
  Steps around_loop(const std::function<void()>& write) {
    return state_.record({.scope = state_.current_scope()}, write);
  }

  std::vector<TensorId> ids_of(const std::vector<Tensor>& tensors) const {
    std::vector<TensorId> ids;
    for (const Tensor& tensor : tensors) ids.push_back(state_.id_of(tensor));
    return ids;
  }

  ScanRecord scan_record(const std::vector<Tensor>& initial, const std::vector<Tensor>& sequences) const {
    return {.scope = scope_,
            .counter = Internals::id(counter_),
            .length = length_,
            .axis = options_.axis,
            .reversed = options_.reversed,
            .initial = ids_of(initial),
            .carries = ids_of(step_.carries),
            .next_carries = ids_of(traced_.carries),
            .relays = ids_of(relays_),
            .sequences = ids_of(sequences),
            .slices = ids_of(step_.slices),
            .outputs = ids_of(traced_.outputs),
            .stacked = ids_of(stacked_)};
  }

  Tensor make_core(const std::vector<Tensor>& initial) {
    std::vector<TensorId> results = ids_of(traced_.carries);
    for (const Tensor& output : traced_.outputs) results.push_back(state_.id_of(output));

    TensorRecord core = core_without_code(initial, results);
    write_code(core, initial, results);
    for (const TensorId id : core.operands) state_.roots.add_backprop(id);
    for (const TensorId id : results) state_.roots.add_backprop(id);

    Tensor added = state_.add(std::move(core), OpenShape::exactly({}), shape::ShapeKind::derived);
    state_.roots.make_internal(Internals::id(added));
    // The stacks have gradients when the scan does, which in each routine depends on what is frozen.
    for (const Tensor& stack : stacks()) {
      TensorRecord& record = state_.tensors[state_.id_of(stack)];
      record.owner = Internals::id(added);
      record.has_grad = record.has_grad && added.has_grad();
    }
    return added;
  }

  // Its operands are all that the body takes from outside, the initial carries, and the stacks.
  TensorRecord core_without_code(const std::vector<Tensor>& initial,
                                 const std::vector<TensorId>& results) const {
    TensorRecord core{.role = "scan", .where = where_};
    const std::vector<TensorId> body = reach(state_, results, [&](TensorId id) {
      const bool is_inside = state_.tensors[id].scope == scope_;
      if (!is_inside) core.operands.push_back(id);
      return is_inside;
    });
    for (const Tensor& carry : initial) core.operands.push_back(state_.id_of(carry));
    for (const TensorId id : body) {
      const TensorRecord& inner = state_.tensors[id];
      core.stages.insert(core.stages.end(), inner.stages.begin(), inner.stages.end());
      core.requires_grad |= inner.requires_grad;
    }

    // The stacks get their gradients from the core, so they have no say in whether it has one.
    for (const Tensor& stack : stacks()) std::erase(core.operands, state_.id_of(stack));
    const bool operand_has_grad =
        std::ranges::any_of(core.operands, [&](TensorId id) { return state_.tensors[id].has_grad; });
    core.has_grad = is_differentiable_ && (core.requires_grad || operand_has_grad);
    for (const Tensor& stack : stacks()) core.operands.push_back(state_.id_of(stack));
    return core;
  }

  // The loops hold no forward code of the body: gathering adds that, since their statements use its results.
  void write_code(TensorRecord& core, const std::vector<Tensor>& initial,
                  const std::vector<TensorId>& results) {
    LoopStep forward{
        .scope = scope_, .counter = Internals::id(counter_), .count = length_, .reversed = options_.reversed};
    LoopStep backward = forward;
    backward.reversed = !options_.reversed;
    backward.resumes = true;

    forward.body = in_loop([&] {
      for (size_t i = 0; i < initial.size(); ++i)
        entry(histories_[i].value(), after(), traced_.carries[i]) = place(traced_.carries[i], Field::value);
      for_each_output(Field::value, [](const Place& result, const Place& slot) { slot = result; });
    });
    for (const TensorId id : values_read_by_backprop(state_, scope_, results))
      save_and_restore(id, forward.body, backward.body);
    Steps seeds = in_loop([&] {
      for (size_t i = 0; i < initial.size(); ++i) {
        const Place relayed = place(relays_[i], Field::grad);
        place(traced_.carries[i], Field::grad) += relayed.reshaped(traced_.carries[i].shape());
        relayed = 0;
      }
      for_each_output(Field::grad, [](const Place& result, const Place& slot) { result += slot; });
    });
    backward.body.emplace_back(BackpropStep{.roots = results, .within = scope_, .body = std::move(seeds)});

    core.forward = around_loop([&] {
      for (size_t i = 0; i < initial.size(); ++i)
        entry(histories_[i].value(), first_entry(), initial[i]) = initial[i];
    });
    core.forward.emplace_back(std::move(forward));
    core.backprop = around_loop([&] {
      for (size_t i = 0; i < initial.size(); ++i) {
        if (!is_differentiable_ || !state_.tensors[state_.id_of(initial[i])].has_grad) continue;
        place(initial[i], Field::grad) += place(relays_[i], Field::grad);
      }
    });
    core.backprop.insert(core.backprop.begin(), std::move(backward));
  }

  // Gives the backward loop the value that a tensor of the body had in the same round of the forward loop.
  void save_and_restore(TensorId id, Steps& forward, Steps& backward) {
    const Tensor value = state_.handle(id);
    Steps restoring = state_.tensors[id].forward;  // Carries and slices can simply be read again.
    if (id >= first_of_body_) {
      const Tensor saved = state_.add_variable({.role = ".saved",
                                                .named_by = id,
                                                .shape = value.shape().inserted(history_axis, length_),
                                                .type = value.type(),
                                                .where = where_});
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
  TensorId first_of_body_ = 0;  // The carries and the slices come before it.
  ScanStep step_;
  ScanResult traced_;
  std::vector<Tensor> histories_;
  std::vector<Tensor> relays_;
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
