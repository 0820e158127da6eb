#include "optim/accumulator.h"

#include <algorithm>

#include "framework/tensor/gather/gradient_ledger.h"
#include "framework/tensor/grad.h"
#include "framework/tensor/op.h"
#include "optim/detail/loss_parameters.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

void all_reduce(const Place& place) { place.reset() += merge(place); }

}  // namespace

GradientAccumulator::GradientAccumulator(const Tensor& loss, Tensor is_real)
    : loss_(loss), is_real_(std::move(is_real)), split_(loss) {
  const Scope scope = unused_scope(loss.graph(), "accumulator", "count");
  const StateOptions unsaved{.saved = Saved::never};
  count_ = scope.state("count", {}, unsaved);
  mean_loss_ = scope.state("mean_loss", {}, unsaved);
  for (const SplitLoss::Term& term : split_.terms()) {
    const Scope own = scope / text("term", sums_.size());
    sums_.push_back(
        {.term = term, .weighted = own.state("sum", {}, unsaved), .count = own.state("count", {}, unsaved)});
    sums_.back().whole = split_.is_one_term() ? mean_loss_ : own.state("whole", {}, unsaved);
  }
  if (split_.is_one_term()) return;

  std::vector<Tensor> wholes;
  std::vector<Tensor> variables;
  for (Sums& sums : sums_) {
    sums.variable = with_gradient(sums.whole);
    wholes.push_back(sums.whole);
    variables.push_back(sums.variable);
  }
  by_terms_ = split_.joined(variables, GradSpec::prohibit);
  by_rest_ = split_.joined(wholes);
}

bool GradientAccumulator::is_trained(const Sums& sums) const {
  return detail::gradient_reaches(loss_, sums.term.value);
}

// A term's share in the gradient is known only after the last part.
bool GradientAccumulator::keeps_gradients_apart() const {
  return std::ranges::count_if(sums_, [&](const Sums& sums) { return is_trained(sums); }) > 1;
}

Tensor GradientAccumulator::gradient_sum(const Sums& sums, const Tensor& parameter) const {
  const std::string name = text(sums.weighted.name(), '.', parameter.name());
  const Tensor declared = loss_.graph().find(name);
  return declared ? declared : loss_.graph().state(name, parameter.shape(), {.saved = Saved::never});
}

Code GradientAccumulator::add(const std::optional<Expr>& count) const {
  moves_.check("an accumulator");
  const Graph graph = loss_.graph();
  return graph.code("accumulate", [&] {
    graph.when(count_.value() == 0, [&] { zero_grads(loss_).include(); });
    add_to_sums(count);
  });
}

Code GradientAccumulator::add_first(const std::optional<Expr>& count) const {
  moves_.check("an accumulator");
  return loss_.graph().code("first part", [&] {
    zero_grads(loss_).include();
    add_to_sums(count);
  });
}

void GradientAccumulator::add_to_sums(const std::optional<Expr>& count) const {
  if (!count) split_.require_splittable("take the batch whole, or give the count that it is the mean over");
  detail::note_written_for(loss_, "the accumulator's add()");
  consume_forward_code(loss_).include();
  const Expr stated = count.value_or(split_.samples());
  const Expr size = is_real_ ? nonzero_mul(is_real_, stated) : stated;
  for (const Sums& sums : sums_) {
    const bool takes_count = count && sums.term.takes_given_count;
    if (takes_count || sums.term.count) {
      const Expr weight = takes_count ? size : select(size, sums.term.count, 0);
      add_term(sums, weight);
      sums.count.value() += weight;
    } else {
      add_term(sums, size != 0);
    }
  }
  count_.value() += size;
}

void GradientAccumulator::add_term(const Sums& sums, const Expr& weight) const {
  const Tensor& value = sums.term.value;
  if (is_trained(sums) && keeps_gradients_apart()) {
    sequence({zero_grads(value), backprop(value, weight)}).include();
    for (const Tensor& parameter : parameters_of(value))
      gradient_sum(sums, parameter).value() += select(weight, parameter.grad(), 0);
  } else if (is_trained(sums)) {
    backprop(value, weight).include();
  }
  sums.weighted.value() += nonzero_mul(weight, value);
}

// The all-reduces follow one another, so that the compiler can put them in buckets.
void GradientAccumulator::sum_over_replicas() const {
  std::vector<Tensor> statistics;
  for (const Tensor& state : staged_state(loss_)) {
    if (holds_floats(state.type())) {
      state.value() = nonzero_mul(count_, state.value());
      statistics.push_back(state);
    } else {
      state.value() = merge(state.value(), 0);
    }
  }
  all_reduce(count_.value());
  for (const Sums& sums : sums_) {
    all_reduce(sums.weighted.value());
    all_reduce(sums.count.value());
  }
  for (const Tensor& state : statistics) all_reduce(state.value());
  if (!keeps_gradients_apart()) {
    for (const Tensor& parameter : parameters_of(loss_)) all_reduce(parameter.grad());
  }
  if (statistics.empty()) return;
  for (const Tensor& state : statistics) state.value() /= count_;
  loss_.graph().when(count_.value() == 0, [&] { undo_state(loss_).include(); });
}

// Sets the big batch's loss, and gives what to multiply each term's sum of gradients by.
std::vector<Expr> GradientAccumulator::join_terms() const {
  const Graph graph = loss_.graph();
  std::vector<Place> factors;
  for (const Sums& sums : sums_) {
    const Place factor = graph.local(sums.count.name() + ".inverse").value();
    factor = select(sums.count, 1 / sums.count.value(), count_.value() != 0);
    sums.whole.value() = factor * sums.weighted.value();
    sums.weighted.value() = 0;
    sums.count.value() = 0;
    factors.push_back(factor);
  }
  if (!split_.is_one_term()) {
    consume_forward_code(by_terms_).include();
    mean_loss_.value() = select(count_, by_terms_, 0);
    backprop(by_terms_).include();
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (is_trained(sums_[i])) factors[i] = nonzero_mul(factors[i], sums_[i].variable.grad());
    }
  }
  return {factors.begin(), factors.end()};
}

void GradientAccumulator::join_gradients(const std::vector<Expr>& factors) const {
  const bool are_apart = keeps_gradients_apart();
  if (are_apart) zero_grads(loss_).include();
  for (size_t i = 0; i < sums_.size(); ++i) {
    if (!is_trained(sums_[i])) continue;
    for (const Tensor& parameter : parameters_of(are_apart ? sums_[i].term.value : loss_)) {
      if (are_apart) {
        const Place sum = gradient_sum(sums_[i], parameter).value();
        parameter.grad() += nonzero_mul(factors[i], sum);
        sum = 0;
      } else {
        parameter.grad() = nonzero_mul(factors[i], parameter.grad());
      }
    }
  }
  if (are_apart && loss_.graph().options().replicas->size() > 1) {
    for (const Tensor& parameter : parameters_of(loss_)) all_reduce(parameter.grad());
  }
}

Code GradientAccumulator::finish() const {
  moves_.check("an accumulator");
  const Graph graph = loss_.graph();
  return graph.code("average the parts", [&] {
    detail::note_written_for(loss_, "the accumulator's finish()");
    if (graph.options().replicas->size() > 1) sum_over_replicas();
    join_gradients(join_terms());
    // What the loss takes from the weights beside its terms, such as a penalty, counts once for the big
    // batch.
    if (by_rest_ && !parameters_of(by_rest_).empty())
      sequence({consume_forward_code(by_rest_), backprop(by_rest_, count_.value() != 0)}).include();
    count_.value() = 0;
  });
}

}  // namespace graft
