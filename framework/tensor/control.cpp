#include "framework/base/error.h"
#include "framework/tensor/detail/state.h"

namespace graft {
namespace {

using detail::GraphState;
using detail::Internals;

// An operator's slots stay usable in the blocks and loops of its code.
detail::Steps record_body(GraphState& state, detail::ScopeId scope, const std::function<void()>& body) {
  return state.record({.scope = scope, .op = state.current_op()}, body);
}

}  // namespace

Code Graph::code(const std::string& name, const std::function<void()>& body) const {
  detail::BlockStep block{.name = name, .made = {.first = state_->tensors.size()}};
  block.body = record_body(*state_, state_->current_scope(), body);
  block.made.end = state_->tensors.size();
  return Internals::code(*state_, {std::move(block)});
}

void Graph::loop(const Size& count, const std::function<void(Tensor)>& body, Where where) const {
  detail::Recording& outer = state_->recording();
  detail::LoopStep loop{.scope = state_->add_scope(), .count = count};
  loop.body = record_body(*state_, loop.scope, [&] {
    const Tensor counter =
        state_->add_variable({.name = "counter", .type = ElementType::i32, .where = where});
    loop.counter = Internals::id(counter);
    state_->scopes[loop.scope].counter = loop.counter;
    body(counter);
  });
  outer.steps.emplace_back(std::move(loop));
}

void Graph::when(const RightSide& condition, const std::function<void()>& body) const {
  detail::Recording& outer = state_->recording();
  detail::for_each_leaf(*Internals::term(condition.expr), [&](const detail::Term& leaf) {
    if (!leaf.ref) return;
    const detail::TensorId id = state_->id_of(leaf.ref->tensor);
    if (state_->solver.close(leaf.ref->rest).elements() != 1) {
      throw Error(text("when (", to_string(condition.where), "): the condition must be a scalar, and ",
                       state_->describe(id), " is none"));
    }
  });
  const Tensor flag = state_->add_variable({.name = "condition", .where = condition.where});
  flag.value() = condition;
  detail::WhenStep when{.scope = state_->add_scope(), .condition = Internals::id(flag)};
  when.body = record_body(*state_, when.scope, body);
  outer.steps.emplace_back(std::move(when));
}

void Graph::lazy(std::function<void()> body) const {
  detail::Recording& outer = state_->recording();
  if (outer.op != nullptr)
    throw Error("an operator's code cannot be lazy: its logic already waits for the shapes");
  using Builder = detail::LazyStep::Builder;
  auto builder = std::make_shared<Builder>(Builder{.body = std::move(body), .scope = outer.scope});
  outer.steps.emplace_back(detail::LazyStep{std::move(builder)});
}

}  // namespace graft
