#include "framework/tensor/check_gradients.h"

#include <algorithm>
#include <cmath>

#include "framework/base/error.h"
#include "framework/base/random.h"
#include "framework/base/standard_floats.h"
#include "framework/base/text.h"
#include "framework/tensor/detail/reach.h"
#include "framework/tensor/run/bind.h"

namespace graft {
namespace {

using namespace detail;
using runtime::Values;

// A plain sum would hide any error whose parts cancel, as all of a softmax's do.
Expr weights_like(const Tensor& output) {
  const Sizes sizes = output.sizes();
  const Indices indices = iterate(sizes);
  Index flat = 0;
  for (size_t axis = 0; axis < sizes.size(); ++axis) flat = sizes[axis] * flat + indices[axis];
  const Tensor weights = output.graph().local("weights", output.shape());
  // About the golden angle, so that no two weights are alike.
  constexpr double angle = 2.4;
  weights.value().at(indices) = sin(1 + angle * position(flat));
  return weights;
}

// One routine's code on the interpreter, from the same start each time.
class Trial {
 public:
  Trial(GraphState& state, const Code& code, Bindings bindings)
      : state_(state),
        gathered_(gather(state, *Internals::steps(code), {})),
        lowered_(lower(state, gathered_, infer_sizes(state, bindings))) {
    require_inputs(state, lowered_, bindings);
    start_ = interpreter_memory(state, lowered_, bindings);
  }

  void run(TensorId changed = 0, size_t element = 0, double change = 0) {
    memory_ = start_;
    if (change != 0) values(changed, Field::value)[element] += change;
    runtime::interpret(lowered_.program, memory_, runtime::Arithmetic::f64, state_.options.replicas.get());
  }

  Values& values(TensorId id, Field field) { return memory_[lowered_.nodes.at({id, field})]; }

 private:
  GraphState& state_;
  Gathered gathered_;
  Lowered lowered_;
  ir::PerNode<Values> start_;
  ir::PerNode<Values> memory_;
};

}  // namespace

GradientCheck check_gradients(const Tensor& output, Bindings bindings, const GradientCheckOptions& options) {
  const StandardFloats standard;
  const Graph graph = output.graph();
  GraphState& state = *Internals::state(graph);
  std::vector<TensorId> sources = GradientNeeds(state).behind({Internals::id(output)});
  std::erase_if(sources, [&](TensorId id) { return state.tensors[id].kind == TensorKind::computed; });
  if (sources.empty())
    throw Error(
        text("check_gradients: ", state.describe(Internals::id(output)), " has no gradient to check"));

  Tensor total;
  Code forward_code;
  Code backprop_code;
  graph.with_unchanged_roots([&] {
    total = graph.local("total");
    Expr weights = 0;
    forward_code = graph.code("weighted sum", [&] {
      weights = weights_like(output);
      total.value() += weights * output;
      consume_forward_code(total).include();
    });
    backprop_code = sequence({forward_code, zero_grads(output), backprop(output, weights)});
  });
  Trial forward(state, forward_code, bindings);
  Trial backward(state, backprop_code, bindings);
  backward.run();

  const auto most_tries = static_cast<size_t>(std::max<int64_t>(options.max_elements, 1));
  GradientCheck check;
  for (const TensorId id : sources) {
    const Values& gradient = backward.values(id, Field::grad);
    const size_t tries = std::min(gradient.size(), most_tries);
    for (size_t attempt = 0; attempt < tries; ++attempt) {
      // One element at random from each of that many equal stretches.
      const size_t first = attempt * gradient.size() / tries;
      const size_t end = (attempt + 1) * gradient.size() / tries;
      const size_t element = first + random_bits(id, attempt) % (end - first);
      const auto total_at = [&](double change) {
        forward.run(id, element, change);
        return static_cast<double>(forward.values(Internals::id(total), Field::value)[0]);
      };
      const double difference = (total_at(options.step) - total_at(-options.step)) / (2 * options.step);
      const double error = std::abs(gradient[element] - difference) / (1 + std::abs(difference));
      if (error < check.worst_error || std::isnan(check.worst_error)) continue;
      check = {.passed = error <= options.tolerance,
               .worst_error = error,
               .message = text("element ", element, " of ", state.describe(id), ": backprop gives ",
                               gradient[element], ", finite differences ", difference)};
    }
  }
  return check;
}

}  // namespace graft
