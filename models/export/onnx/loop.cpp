#include <algorithm>
#include <limits>

#include "models/export/onnx/layout.h"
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

// The axis on which each iteration keeps to a position of its own, if there is one.
std::optional<size_t> stacking_axis(Context& context, const LoopStep& loop, TensorId id) {
  if (is_history(context.state, id) || !context.variable(id).uniform()) return std::nullopt;
  const Sizes sizes = context.state.shape_of(id).sizes();
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    bool stacks = sizes[axis] == loop.count;
    const auto look = [&](const Ref& ref) {
      if (ref.id() != id) return;
      stacks = stacks && axis < ref.indices.size() && is_counter(ref.indices[axis], loop) &&
               std::ranges::equal(std::span(sizes).first(axis + 1), std::span(ref.indexed).first(axis + 1));
    };
    for_each_assign(loop.body, [&](const detail::Assign& assign) {
      look(assign.target);
      for_each_read(assign, look);
      stacks = stacks && !(assign.reset && assign.target.id() == id);
    });
    if (stacks) return axis;
  }
  return std::nullopt;
}

// From a Loop's [iterations, sizes with 1 on the axis] to the sizes with the positions on that axis.
Value unstacked(Net& net, Value stack, size_t axis, bool is_reversed) {
  if (is_reversed) {
    const Value last = net.integers({-1});
    const Value beyond_first = net.integers({std::numeric_limits<int64_t>::min()});
    stack = net.add("Slice", {stack, last, beyond_first, net.integers({0}), last}, stack.type, stack.sizes);
  }
  Sizes sizes = stack.sizes;
  sizes.erase(sizes.begin() + static_cast<ptrdiff_t>(axis) + 1);
  Integers order;
  for (int64_t other = 1; other < std::ssize(sizes); ++other) order.push_back(other);
  order.insert(order.begin() + static_cast<ptrdiff_t>(axis), 0);
  return transpose(net, reshape(net, stack, sizes), order);
}

// What the loop writes is carried from one iteration to the next or, where that can be avoided, stacked.
class LoopTranslator {
 public:
  LoopTranslator(Context& context, const LoopStep& loop) : context_(context), net_(context.net), loop_(loop) {
    for (const TensorId id : written_by(context.state, loop)) {
      if (const auto axis = stacking_axis(context, loop, id)) {
        stacks_.push_back({id, *axis, context.variable(id)});
      } else {
        carried_.push_back(id);
      }
    }
  }

  void translate() {
    if (carried_.empty() && stacks_.empty()) return;
    const Values results =
        net_.loop(size_value(net_, loop_.count), loop_.count, values_of(carried_),
                  [&](const Value& iteration, const Values& carried) { return body(iteration, carried); });
    auto result = results.begin();
    for (const TensorId id : carried_) {
      context_.entering.erase(id);
      context_.variable(id).set(net_, *result++);
    }
    for (auto& [id, axis, outside] : stacks_) {
      context_.collapsed.erase({id, axis});
      outside.set(net_, unstacked(net_, *result++, axis, loop_.reversed));
      context_.variable(id) = outside;
    }
  }

 private:
  struct Stack {
    TensorId id;
    size_t axis;
    Variable outside;
  };

  Values values_of(const std::vector<TensorId>& ids) const {
    Values values;
    for (const TensorId id : ids) values.push_back(context_.variable(id).value(net_));
    return values;
  }

  Values body(const Value& iteration, const Values& carried) const {
    const Value counter = loop_.reversed
                              ? net_.add("Sub", {size_value(net_, loop_.count - 1), iteration}, Type::i64, {})
                              : iteration;
    context_.variable(loop_.counter).set(net_, counter);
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
    to_onnx::translate(context_, loop_.body);
    return values_of(results);
  }

  Context& context_;
  Net& net_;
  const LoopStep& loop_;
  std::vector<TensorId> carried_;
  std::vector<Stack> stacks_;
};

}  // namespace

void translate(Context& context, const LoopStep& loop) { LoopTranslator(context, loop).translate(); }

bool is_history(const detail::GraphState& state, TensorId id) { return state.tensors[id].role == ".history"; }

}  // namespace graft::to_onnx
