#include "optim/lbfgs/compiled_loss.h"

#include "optim/accumulator.h"
#include "optim/detail/loss_parameters.h"

namespace graft::quasi_newton {
namespace {

std::vector<bool> frozen_flags(const Tensor& loss) {
  std::vector<bool> flags;
  for (const Tensor& parameter : detail::all_parameters_of(loss)) flags.push_back(parameter.is_frozen());
  return flags;
}

}  // namespace

CompiledLoss::CompiledLoss(const Tensor& loss, std::vector<Tensor> trained)
    : loss_(loss), trained_(std::move(trained)), frozen_(frozen_flags(loss)), whole_loss_(loss) {
  const Graph graph = loss.graph();
  Code gradients;
  if (graph.options().replicas->size() == 1) {
    gradients = grad_update(loss);
  } else {
    // All replicas get the same bits, so they all make the same trials.
    const GradientAccumulator shares(loss);
    gradients = sequence({shares.add_first(), shares.finish()});
    whole_loss_ = shares.mean_loss();
  }
  // Products of rounded weights would make the loss a staircase, on which a line search fails.
  routine_ = graph.compile({.precision = Precision::f32}, gradients, commit_state(loss));

  state_ = staged_state(loss);
  // Asking for `random_step()` would add it to the training state of a graph that has none.
  if (const Tensor counter = graph.find("random_step")) state_.push_back(counter);
}

bool CompiledLoss::is_outdated() const { return frozen_ != frozen_flags(loss_); }

Point CompiledLoss::begin(Bindings bindings) {
  Floats weights;
  for (const Tensor& parameter : trained_) {
    const Floats own = parameter.read();
    weights.insert(weights.end(), own.begin(), own.end());
  }
  before_begin_ = copy_state();
  Point point = evaluate(std::move(weights), bindings);
  if (!point.is_finite()) restore_state(before_begin_);
  after_begin_ = copy_state();
  return point;
}

Point CompiledLoss::try_weights(Floats weights, Bindings bindings) {
  write_weights(weights);
  restore_state(before_begin_);
  return evaluate(std::move(weights), bindings);
}

void CompiledLoss::settle(const Floats& weights) const {
  write_weights(weights);
  restore_state(after_begin_);
}

// The graph already holds the weights.
Point CompiledLoss::evaluate(Floats weights, Bindings bindings) {
  routine_->run(bindings);
  Point point{.weights = std::move(weights), .loss = routine_->item(whole_loss_)};
  point.gradient.reserve(point.weights.size());
  for (const Tensor& parameter : trained_) {
    const std::span<const float> own = parameter.grad_floats();
    point.gradient.insert(point.gradient.end(), own.begin(), own.end());
  }
  return point;
}

void CompiledLoss::write_weights(const Floats& weights) const {
  std::span<const float> rest = weights;
  for (const Tensor& parameter : trained_) {
    const size_t count = parameter.grad_floats().size();
    parameter.write(rest.first(count));
    rest = rest.subspan(count);
  }
}

CompiledLoss::StateCopy CompiledLoss::copy_state() const {
  StateCopy copy;
  for (const Tensor& tensor : state_) {
    const std::span<const std::byte> bytes = tensor.bytes();
    copy.emplace_back(bytes.begin(), bytes.end());
  }
  return copy;
}

void CompiledLoss::restore_state(const StateCopy& copy) const {
  for (size_t i = 0; i < state_.size(); ++i) std::ranges::copy(copy[i], state_[i].bytes().begin());
}

}  // namespace graft::quasi_newton
