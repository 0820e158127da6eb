#include "framework/tensor/detail/derive.h"

#include <algorithm>
#include <numbers>
#include <set>

#include "framework/base/error.h"
#include "framework/tensor/detail/record.h"

namespace graft::detail {
namespace {

using ir::Accumulator;
using ir::Op;

// The gradient that flows to one argument of a term, if any does. Each rule gives exactly 0 where `g` is 0.
std::optional<Expr> chain(const TermPtr& term, size_t which, const Expr& g) {
  const Expr result = Internals::expr(term);
  const Expr a = Internals::expr(term->args[0]);
  const Expr b = Internals::expr(term->args[term->args.size() > 1 ? 1 : 0]);
  const auto times = [&](const Expr& slope) { return nonzero_mul(g, slope); };
  const auto only = [&](size_t argument, const Expr& flow) {
    return which == argument ? std::optional(flow) : std::nullopt;
  };
  const Expr own = which == 0 ? a : b;
  const Expr other = which == 0 ? b : a;
  switch (term->op) {
    case Op::identity:
    case Op::add:
      return g;
    case Op::neg:
      return -g;
    case Op::sub:
      return which == 0 ? g : -g;
    case Op::abs:
      return times(sign(a));
    case Op::relu:
      return relu_gate(a, g);
    case Op::sqrt:
      return times(0.5 / result);
    case Op::exp:
    case Op::expm1:
      return times(exp(a));
    case Op::log:
      return times(1 / a);
    case Op::log1p:
      return times(1 / (1 + a));
    case Op::tanh:
      return times(1 - result * result);
    case Op::sigmoid:
      return times(result * (1 - result));
    case Op::erf:
      return times(2 * std::numbers::inv_sqrtpi * exp(-a * a));
    case Op::sin:
      return times(cos(a));
    case Op::cos:
      return times(-sin(a));
    case Op::first:
      return only(0, g);
    case Op::second:
      return only(1, g);
    case Op::mul:
    case Op::nonzero_mul:
      return times(other);
    case Op::div:
      return times(which == 0 ? 1 / b : -result / b);
    case Op::pow:
      return times(which == 0 ? nonzero_mul(b, pow(a, b - 1)) : nonzero_mul((a != 0) * result, log(a)));
    case Op::max:
      return times((own > other) + 0.5 * (own == other));
    case Op::min:
      return times((own < other) + 0.5 * (own == other));
    case Op::relu_gate:
      return only(1, relu_gate(a, g));
    case Op::select:
      return which == 1 ? select(a, g, 0) : only(2, select(a, 0, g));
    default:
      return std::nullopt;  // Comparisons, sign and floor are flat.
  }
}

Ref grad_of(Ref ref) {
  ref.field = Field::grad;
  return ref;
}

class Deriver {
 public:
  Deriver(GraphState& state, TensorId result, bool is_pointwise)
      : state_(state), result_(result), is_pointwise_(is_pointwise) {}

  Steps derive() {
    collect(state_.tensors[result_].forward);
    for (const auto& [id, first] : first_writes_) {
      TensorRecord& record = state_.tensors[id];
      if (id == result_ || holds_integers(record.type)) continue;
      record.has_grad = true;
      record.owner = result_;
      steps_.emplace_back(fill_statement(state_, id, Field::grad, 0));
    }
    for (auto assign = forward_.rbegin(); assign != forward_.rend(); ++assign) reverse(**assign);
    return std::move(steps_);
  }

 private:
  [[noreturn]] void fail(const std::string& reason) const {
    throw Error(text("the backprop code of ", state_.describe(result_), " cannot be derived, as ", reason,
                     ": write it"));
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
    if (!assign.logic || state_.tensors[target].stored != nullptr) return;
    for_each_read(assign, [&](const Ref& ref) { read_.insert(ref.id()); });
    const std::string line = text("the statement at ", to_string(assign.where));
    const auto is_sum = [](const Assign& each) { return each.accumulator <= Accumulator::sub; };
    const auto [first, is_first] = first_writes_.try_emplace(target, &assign);
    const bool adds_on =
        is_sum(*first->second) && is_sum(assign) && assign.accumulator != Accumulator::set && !assign.reset;
    if (read_.contains(target) || !(is_first || adds_on)) fail(line + " overwrites a value");
    if (holds_integers(state_.tensors[target].type)) return;
    if (!is_sum(assign) && assign.accumulator != Accumulator::max && assign.accumulator != Accumulator::min) {
      fail(line + " accumulates with other than add, subtract, max or min");
    }
    forward_.push_back(&assign);
  }

  void emit(const Assign& like, Ref target, bool reset, const Expr& value) {
    Assign assign = like;
    assign.target = std::move(target);
    assign.accumulator = Accumulator::add;
    assign.reset = reset;
    assign.value = Internals::term(value);
    steps_.emplace_back(std::make_shared<const Assign>(std::move(assign)));
  }

  // Under max and min, the gradient is shared evenly among the points that tie for the result.
  Expr incoming_gradient(const Assign& assign) {
    const Expr g = Internals::expr(load_term(grad_of(assign.target)));
    if (assign.accumulator <= Accumulator::sub) return assign.accumulator == Accumulator::sub ? -g : g;
    const Expr wins = Internals::expr(assign.value) == Internals::expr(load_term(assign.target));
    Ref ties = assign.target;
    ties.tensor = state_.add_variable(".ties", ties.id(), {}, ElementType::f32, assign.where);
    state_.tensors[ties.id()].shape = state_.tensors[assign.target.id()].shape;
    state_.tensors[ties.id()].owner = result_;
    emit(assign, ties, true, wins);
    return nonzero_mul(wins, g / Internals::expr(load_term(ties)));
  }

  void reverse(const Assign& assign) {
    const Expr g = incoming_gradient(assign);
    const auto is_load = [](const TermPtr& term) { return term->op == Op::load; };
    const bool is_contraction = !is_pointwise_ && assign.accumulator != Accumulator::set &&
                                assign.accumulator <= Accumulator::sub && assign.value->op == Op::mul &&
                                std::ranges::all_of(assign.value->args, is_load);
    std::vector<std::pair<Ref, Expr>> flows;
    if (is_contraction) {
      // Plain products, which the compiler recognises as matmuls and convolutions.
      const auto& factors = assign.value->args;
      for (size_t i = 0; i < 2; ++i)
        flows.emplace_back(*factors[i]->ref, g * Internals::expr(factors[1 - i]));
    } else {
      distribute(assign.value, g, flows);
      // Any operand's padding skips iterations of the forward statement, and must skip the same ones here.
      for (auto& flow : flows) {
        for_each_leaf(*assign.value, [&](const Term& leaf) {
          const bool may_pad =
              leaf.op == Op::load && (!leaf.ref->indices.empty() || state_.solver.has_spec(*assign.logic));
          if (may_pad && assign.value->count > 1)
            flow.second = first(flow.second, Internals::expr(load_term(*leaf.ref)));
        });
      }
    }
    for (const auto& [ref, flow] : flows) {
      if (ref.field == Field::value && state_.tensors[ref.id()].has_grad)
        emit(assign, grad_of(ref), false, flow);
    }
  }

  void distribute(const TermPtr& term, const Expr& g, std::vector<std::pair<Ref, Expr>>& flows) const {
    if (term->op == Op::load) {
      const Ref& ref = *term->ref;
      const auto same = std::ranges::find_if(flows, [&](const auto& flow) {
        return flow.first.id() == ref.id() && flow.first.member == ref.member && flow.first.indices.empty() &&
               ref.indices.empty();
      });
      if (same == flows.end()) {
        flows.emplace_back(ref, g);
      } else {
        same->second = same->second + g;
      }
    }
    for (size_t i = 0; i < term->args.size(); ++i) {
      if (const auto flow = chain(term, i, g)) distribute(term->args[i], *flow, flows);
    }
  }

  GraphState& state_;
  TensorId result_;
  bool is_pointwise_;
  std::vector<const Assign*> forward_;
  std::map<TensorId, const Assign*> first_writes_;
  std::set<TensorId> read_;
  Steps steps_;
};

}  // namespace

Steps derive_backprop(GraphState& state, TensorId result, bool is_pointwise) {
  return Deriver(state, result, is_pointwise).derive();
}

}  // namespace graft::detail
