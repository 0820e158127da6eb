#include "optim/weight_average.h"

#include "framework/tensor/gather/gradient_ledger.h"
#include "optim/detail/identity.h"
#include "optim/detail/step_scalars.h"
#include "optim/option_checks.h"
#include "optim/unused_scope.h"

namespace graft {
namespace {

double checked(double decay) {
  OptionChecks("the weight average").fraction("decay", decay);
  return decay;
}

}  // namespace

WeightAverage::WeightAverage(const Optimizer& optimizer, double decay)
    : decay_(checked(decay)),
      optimizer_(optimizer),
      prefix_(unused_scope(optimizer.loss().graph(), "average", "step").name()),
      count_(optimizer.loss().graph().state(prefix_ + ".step", {},
                                            {.type = ElementType::i32, .saved = Saved::with_training})),
      steps_(optimizer.loss().graph().scope() / prefix_, optimizer.loss(), count_) {
  detail::declare_identity(optimizer.loss().graph().scope() / prefix_, weights(), optimizer.loss(),
                           text(decay));
}

Tensor WeightAverage::average_of(const Tensor& weight) const { return steps_.state(weight, prefix_); }

std::vector<Tensor> WeightAverage::weights() const {
  for (const Tensor& weight : optimizer_.parameters()) average_of(weight);
  std::vector<Tensor> averaged = steps_.parameters();
  std::erase_if(averaged, [&](const Tensor& weight) {
    return !weight.graph().find(text(weight.name(), '.', prefix_));
  });
  return averaged;
}

Code WeightAverage::update() const {
  const Graph graph = optimizer_.loss().graph();
  const std::vector<Tensor> averaged = weights();
  return graph.code("average the weights", [&] {
    detail::note_written_for(optimizer_.loss(), "the weight average's update()");
    graph.when(optimizer_.status().skipped_in_a_row.value() == 0, [&] {
      detail::StepScalars scalars(graph.scope() / prefix_, steps_);
      const Code updates = graph.code("weights", [&] {
        for (const Tensor& weight : averaged) {
          // A weight's first average is the weight itself.
          const Expr share = scalars.get("share", select(steps_.of(weight), 1 - decay_, 1), weight);
          const Place average = average_of(weight).value();
          average += share * (weight.value() - average);
        }
      });
      sequence({scalars.code(), updates}).include();
      count_.value() += 1;
      steps_.pass_over_all_but(averaged);
    });
  });
}

Code WeightAverage::exchange(const std::vector<Tensor>& weights) const {
  const Graph graph = optimizer_.loss().graph();
  return graph.code("exchange weights and averages", [&] {
    for (const Tensor& weight : weights) {
      graph.when(steps_.of(weight), [&] {
        const Place average = average_of(weight).value();
        const Place held = graph.local(weight.name() + ".held", weight.shape()).value();
        held = weight;
        weight.value() = average;
        average = held;
      });
    }
  });
}

void WeightAverage::while_applied(const std::function<void()>& use) {
  if (const std::vector<Tensor> averaged = weights(); !exchange_ || averaged.size() != exchanged_) {
    exchange_ = optimizer_.loss().graph().compile(exchange(averaged));
    exchanged_ = averaged.size();
  }
  exchange_->run();
  try {
    use();
  } catch (...) {
    exchange_->run();
    throw;
  }
  exchange_->run();
}

}  // namespace graft
