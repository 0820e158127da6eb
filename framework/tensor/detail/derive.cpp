// Derives an operator's backprop code from its forward code. Each forward statement, the last one first,
// gives a statement over the same iterations for each tensor that it reads.
//
//   t = v1 * v2                    t.grad = 0
//   v += exp(t)          =>        t.grad += g * exp(t)
//                                  g1 += t.grad * v2
//                                  g2 += t.grad * v1
//
// Needs: straight-line code in which no value is overwritten, so that backprop can still read them all.
#include "framework/tensor/detail/derive.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "framework/base/error.h"
#include "framework/tensor/detail/chain_rule.h"
#include "framework/tensor/detail/record.h"

namespace graft::detail {
namespace {

using ir::Accumulator;
using ir::Op;

Ref grad_of(Ref ref) {
  ref.field = Field::grad;
  return ref;
}

Expr element_of(const Ref& ref) { return Internals::expr(load_term(ref)); }

bool adds_or_subtracts(const Assign& assign) {
  return assign.accumulator == Accumulator::add || assign.accumulator == Accumulator::sub;
}

// Whether the target is a sum of the statement's values, which for a set is a sum of one.
bool is_linear(const Assign& assign) {
  return assign.accumulator == Accumulator::set || adds_or_subtracts(assign);
}

bool takes_extreme(const Assign& assign) {
  return assign.accumulator == Accumulator::max || assign.accumulator == Accumulator::min;
}

bool is_product_of_loads(const Term& term) {
  const auto is_load = [](const TermPtr& factor) { return factor->op == Op::load; };
  return term.op == Op::mul && std::ranges::all_of(term.args, is_load);
}

// The gradient that one statement passes to an element that it reads.
struct Flow {
  Ref element;
  Expr gradient;
};
using Flows = std::vector<Flow>;

// Flows to the same slot are summed, so that one statement writes them.
void add_flow(Flows& flows, const Ref& element, const Expr& gradient) {
  for (Flow& flow : flows) {
    const bool is_same_slot = flow.element.id() == element.id() && flow.element.member == element.member;
    if (is_same_slot && flow.element.indices.empty() && element.indices.empty()) {
      flow.gradient = flow.gradient + gradient;
      return;
    }
  }
  flows.push_back({.element = element, .gradient = gradient});
}

// These stay plain products, which the compiler recognises as matmuls and convolutions.
Flows flows_of_contraction(const Term& product, const Expr& gradient) {
  const TermPtr& left = product.args[0];
  const TermPtr& right = product.args[1];
  return {{.element = *left->ref, .gradient = gradient * Internals::expr(right)},
          {.element = *right->ref, .gradient = gradient * Internals::expr(left)}};
}

class Deriver {
 public:
  Deriver(GraphState& state, TensorId result, bool is_pointwise)
      : state_(state), result_(result), is_pointwise_(is_pointwise) {}

  Steps derive() {
    collect(state_.tensors[result_].forward);
    give_temporaries_gradients();
    for (auto assign = forward_.rbegin(); assign != forward_.rend(); ++assign) reverse(**assign);
    return std::move(steps_);
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw Underivable(text("the backprop code of ", state_.describe(result_), " cannot be derived, as ",
                           reason, ": write it"),
                      reason);
  }

  void collect(const Steps& steps) {
    for (const Step& step : steps) {
      if (const auto* block = std::get_if<BlockStep>(&step)) {
        collect(block->body);
      } else if (const auto* assign = std::get_if<AssignPtr>(&step)) {
        collect(**assign);
      } else {
        fail("its forward code has a loop, a condition or a merge");
      }
    }
  }

  void collect(const Assign& assign) {
    const TensorId target = assign.target.id();
    const bool is_fill = !assign.logic;
    const bool updates_state = state_.tensors[target].stored != nullptr;
    if (is_fill || updates_state) return;

    for_each_read(assign, [&](const Ref& ref) { read_.insert(ref.id()); });
    const std::string line = text("the statement at ", to_string(assign.where));
    const auto [first_write, is_first] = first_writes_.try_emplace(target, &assign);
    const bool continues_sum = is_linear(*first_write->second) && adds_or_subtracts(assign) && !assign.reset;
    if (read_.contains(target) || !(is_first || continues_sum)) fail(line + " overwrites a value");

    if (holds_integers(state_.tensors[target].type)) return;
    if (!is_linear(assign) && !takes_extreme(assign)) {
      fail(line + " accumulates with other than add, subtract, max or min");
    }
    forward_.push_back(&assign);
  }

  void give_temporaries_gradients() {
    for (const auto& [id, first_write] : first_writes_) {
      TensorRecord& record = state_.tensors[id];
      if (id == result_ || holds_integers(record.type)) continue;
      record.has_grad = true;
      record.owner = result_;
      steps_.emplace_back(fill_statement(state_, id, Field::grad, 0));
    }
  }

  void reverse(const Assign& assign) {
    const Expr gradient = gradient_of_value(assign);
    const bool is_contraction =
        !is_pointwise_ && adds_or_subtracts(assign) && is_product_of_loads(*assign.value);
    Flows flows;
    if (is_contraction) {
      flows = flows_of_contraction(*assign.value, gradient);
    } else {
      distribute(assign.value, gradient, flows);
      for (Flow& flow : flows) flow.gradient = with_padding_of(assign, flow.gradient);
    }
    for (const Flow& flow : flows) {
      if (has_gradient(flow.element)) emit(sum_like(assign, grad_of(flow.element), flow.gradient));
    }
  }

  // The gradient of the statement's right side, at each of its iterations.
  Expr gradient_of_value(const Assign& assign) {
    const Expr of_target = element_of(grad_of(assign.target));
    if (takes_extreme(assign)) return shared_among_winners(assign, of_target);
    return assign.accumulator == Accumulator::sub ? -of_target : of_target;
  }

  // Under max and min, the gradient is shared evenly among the iterations that tie for the result.
  Expr shared_among_winners(const Assign& assign, const Expr& gradient) {
    const Expr wins = Internals::expr(assign.value) == element_of(unrounded_extreme(assign));
    const Ref ties = floats_like_target(assign, ".ties");
    Assign count_ties = sum_like(assign, ties, wins);
    count_ties.reset = true;
    emit(std::move(count_ties));
    return nonzero_mul(wins, gradient / element_of(ties));
  }

  // No value would equal an extreme that a narrow type has rounded.
  Ref unrounded_extreme(const Assign& assign) {
    if (holds_full_floats(assign.target.type())) return assign.target;
    Assign again = assign;
    again.target = floats_like_target(assign, ".extreme");
    again.reset = true;
    emit(again);
    return again.target;
  }

  // The same element of a new temporary.
  Ref floats_like_target(const Assign& assign, const std::string& role) {
    Ref added = assign.target;
    added.tensor = state_.add_variable({.role = role, .named_by = added.id(), .where = assign.where});
    state_.tensors[added.id()].shape = state_.tensors[assign.target.id()].shape;
    state_.tensors[added.id()].owner = result_;
    return added;
  }

  // Applies the chain rule from the term down to its loads.
  void distribute(const TermPtr& term, const Expr& gradient, Flows& flows) const {
    if (term->op == Op::load) add_flow(flows, *term->ref, gradient);
    // In backprop code, the gate around `g * slope` only keeps NaN out. The slope counts where g is 0 too.
    if (term->op == Op::nonzero_gate) return distribute(term->args[1], gradient, flows);
    const ir::OpInfo& info = ir::op_info(term->op);
    for (size_t i = 0; i < term->args.size(); ++i) {
      if (info.derivatives.at(i).kind == ir::Derivative::Kind::none && needs_gradient(*term->args[i])) {
        fail(text('\'', info.name, "' has no derivative"));
      }
      if (const auto flow = gradient_of_argument(term, i, gradient)) distribute(term->args[i], *flow, flows);
    }
  }

  // Any operand's padding skips iterations of the forward statement, and must skip the same ones in backprop.
  // `first(gradient, operand)` is the gradient, in just the iterations where the operand can be read.
  Expr with_padding_of(const Assign& assign, Expr gradient) const {
    if (assign.value->args.empty()) return gradient;
    for_each_leaf(*assign.value, [&](const Term& leaf) {
      if (leaf.op != Op::load) return;
      const bool may_pad = !leaf.ref->indices.empty() || state_.solver.has_spec(*assign.logic);
      if (may_pad) gradient = first(gradient, element_of(*leaf.ref));
    });
    return gradient;
  }

  bool has_gradient(const Ref& ref) const {
    return ref.field == Field::value && state_.tensors[ref.id()].has_grad;
  }

  bool needs_gradient(const Term& term) const {
    if (term.op == Op::load) return has_gradient(*term.ref);
    return std::ranges::any_of(term.args, [&](const TermPtr& argument) { return needs_gradient(*argument); });
  }

  // `target += value`, over the iterations of the forward statement.
  static Assign sum_like(const Assign& forward, Ref target, const Expr& value) {
    Assign sum = forward;
    sum.target = std::move(target);
    sum.accumulator = Accumulator::add;
    sum.reset = false;
    sum.value = Internals::term(value);
    return sum;
  }

  void emit(Assign assign) { steps_.emplace_back(std::make_shared<const Assign>(std::move(assign))); }

  GraphState& state_;
  TensorId result_;
  bool is_pointwise_;
  std::vector<const Assign*> forward_;  // The statements that gradients flow through.
  std::map<TensorId, const Assign*> first_writes_;
  std::set<TensorId> read_;
  Steps steps_;
};

}  // namespace

Steps derive_backprop(GraphState& state, TensorId result, bool is_pointwise) {
  return Deriver(state, result, is_pointwise).derive();
}

}  // namespace graft::detail
