// Turns a loop into one Loop node. A tensor that its body writes is either carried from one iteration to the
// next or, if each iteration writes only a position of its own, stacked from the iterations' results.
//
//   for t < n:                          h, ys = Loop(n, h) { (t, h):
//     h = tanh(h + x[t])        =>        h' = Tanh(Add(h, Gather(x, t)))
//     ys[t] = h                           give h' to carry, and h' to stack }
#include <algorithm>
#include <limits>
#include <set>
#include <span>

#include "models/export/onnx/layout.h"
#include "models/export/onnx/sizes.h"
#include "models/export/onnx/translate.h"

namespace graft::to_onnx {
namespace {

using detail::LoopStep;
using detail::Ref;

// The tensors from outside that the body writes.
std::set<TensorId> written_by(const detail::GraphState& state, const LoopStep& loop) {
  std::set<TensorId> written;
  for_each_assign(loop.body, [&](const detail::Assign& assign) {
    detail::ScopeId scope = state.tensors[assign.target.id()].scope;
    while (scope != loop.scope && scope != detail::root_scope) scope = state.scopes[scope].parent;
    if (scope != loop.scope) written.insert(assign.target.id());
  });
  return written;
}

bool is_counter(const detail::IndexTerms& index, const LoopStep& loop) {
  if (index.offset != 0 || index.terms.size() != 1) return false;
  const auto& [scale, iterator, lookup] = index.terms[0];
  return scale == 1 && lookup != nullptr && lookup->id() == loop.counter;
}

// Whether the reference sees the tensor in its own sizes up to this axis, and there takes the loop's counter.
bool is_at_counter(const Ref& ref, const Sizes& sizes, size_t axis, const LoopStep& loop) {
  if (axis >= ref.indices.size() || !is_counter(ref.indices[axis], loop)) return false;
  return std::ranges::equal(std::span(sizes).first(axis + 1), std::span(ref.indexed).first(axis + 1));
}

// The axis on which each iteration keeps to a position of its own, if there is one.
std::optional<size_t> stacking_axis(Context& context, const LoopStep& loop, TensorId id) {
  if (is_history(context.state, id) || !context.variable(id).uniform()) return std::nullopt;
  const Sizes sizes = context.state.shape_of(id).sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    bool stacks = sizes[axis] == loop.count;
    const auto look = [&](const Ref& ref) {
      if (ref.id() == id) stacks = stacks && is_at_counter(ref, sizes, axis, loop);
    };
    for_each_assign(loop.body, [&](const detail::Assign& assign) {
      look(assign.target);
      for_each_read(assign, look);
      const bool resets_all_positions = assign.reset && assign.target.id() == id;
      if (resets_all_positions) stacks = false;
    });
    if (stacks) return axis;
  }
  return std::nullopt;
}

Value reversed_on_first_axis(Net& net, const Value& value) {
  const Value last = net.integers({-1});
  const Value beyond_first = net.integers({std::numeric_limits<int64_t>::min()});
  const Value first_axis = net.integers({0});
  const Value backwards = net.integers({-1});
  return net.add("Slice", {value, last, beyond_first, first_axis, backwards}, value.type, value.sizes);
}

// From a Loop's [iterations, sizes with 1 on the axis] to the sizes with the positions on that axis.
Value unstacked(Net& net, const Value& stack, size_t axis) {
  Sizes sizes = stack.sizes;
  sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(axis) + 1);
  Integers order;
  for (int64_t other = 1; other < std::ssize(sizes); ++other) order.push_back(other);
  order.insert(order.begin() + static_cast<ptrdiff_t>(axis), 0);
  return transpose(net, reshape(net, stack, sizes), order);
}

class LoopTranslator {
 public:
  LoopTranslator(Context& context, const LoopStep& loop) : context_(context), net_(context.net), loop_(loop) {
    for (const TensorId id : written_by(context.state, loop)) {
      if (const auto axis = stacking_axis(context, loop, id)) {
        stacks_.push_back({.id = id, .axis = *axis, .outside = context.variable(id)});
      } else {
        carried_.push_back(id);
      }
    }
  }

  void translate() {
    if (carried_.empty() && stacks_.empty()) return;
    const Value count = size_value(net_, loop_.count);
    const Values initial = values_of(carried_);
    const auto each_iteration = [&](const Value& iteration, const Values& carried) {
      return body(iteration, carried);
    };
    const Values results = net_.loop(count, loop_.count, initial, each_iteration);
    auto result = results.begin();
    for (const TensorId id : carried_) {
      context_.entering.erase(id);
      context_.variable(id).set(net_, *result++);
    }
    for (auto& [id, axis, outside] : stacks_) {
      context_.collapsed.erase({id, axis});
      Value stack = *result++;
      if (loop_.reversed) stack = reversed_on_first_axis(net_, stack);
      outside.set(net_, unstacked(net_, stack, axis));
      context_.variable(id) = outside;
    }
  }

 private:
  struct Stack {
    TensorId id;
    size_t axis;
    Variable outside;  // The whole tensor. In the body, it has only the current position.
  };

  Values values_of(const std::vector<TensorId>& ids) const {
    Values values;
    for (const TensorId id : ids) values.push_back(context_.variable(id).value(net_));
    return values;
  }

  Value counter_at(const Value& iteration) const {
    if (!loop_.reversed) return iteration;
    return net_.add("Sub", {size_value(net_, loop_.count - 1), iteration}, Type::i64, {});
  }

  Values body(const Value& iteration, const Values& carried) const {
    context_.variable(loop_.counter).set(net_, counter_at(iteration));
    for (size_t i = 0; i < carried.size(); ++i) {
      context_.variable(carried_[i]).set(net_, carried[i]);
      if (is_history(context_.state, carried_[i])) context_.entering[carried_[i]] = carried[i];
    }
    std::vector<TensorId> results = carried_;
    for (const auto& [id, axis, outside] : stacks_) {
      context_.collapsed.insert({id, axis});
      context_.variables.erase(id);
      context_.variable(id).fill(outside.uniform().value());
      results.push_back(id);
    }
    translate_steps(context_, loop_.body);
    return values_of(results);
  }

  Context& context_;
  Net& net_;
  const LoopStep& loop_;
  std::vector<TensorId> carried_;
  std::vector<Stack> stacks_;
};

}  // namespace

void translate_steps(Context& context, const detail::Steps& steps) {
  for (const detail::Step& step : steps) {
    if (const auto* loop = std::get_if<LoopStep>(&step)) {
      LoopTranslator(context, *loop).translate();
    } else {
      translate_assignment(context, *std::get<detail::AssignPtr>(step));
    }
  }
}

}  // namespace graft::to_onnx
