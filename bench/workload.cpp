#include "bench/workload.h"

#include "framework/base/random.h"
#include "ops/loss.h"
#include "optim/accumulator.h"
#include "optim/adam.h"
#include "optim/sgd.h"

namespace graft::bench {
namespace {

std::vector<float> normal_numbers(int64_t count) {
  std::vector<float> numbers(count);
  init::normal(1)(numbers, {}, stream_key(0, "features"));
  return numbers;
}

std::vector<int32_t> integers_below(int64_t bound, int64_t count, std::string_view stream) {
  std::vector<int32_t> integers(count);
  for (int64_t i = 0; i < count; ++i)
    integers[i] = static_cast<int32_t>(random_bits(stream_key(0, stream), i) % bound);
  return integers;
}

int64_t elements(const Tensor& input, int64_t batch) {
  return input.shape().elements().evaluate({{"n", batch}});
}

OptimizerSpec sgd_with_momentum() { return Sgd::Options{.lr = 0.01, .momentum = 0.9, .weight_decay = 5e-4}; }

OptimizerSpec clipped_adamw() { return AdamW::Options{.lr = 1e-4, .weight_decay = 0.01, .clip = 1}; }

}  // namespace

std::vector<Workload> standard_workloads() {
  return {
      {.name = "tiny", .batch = 32, .model = {.kind = "mlp", .input = {2}, .outputs = 2, .hidden = {16, 16}}},
      {.name = "mlp",
       .batch = 128,
       .model = {.kind = "mlp", .input = {784}, .outputs = 10, .hidden = {256, 128}}},
      {.name = "cnn", .batch = 64, .model = {.kind = "cnn", .input = {1, 28, 28}, .outputs = 10}},
      {.name = "resnet20",
       .batch = 64,
       .model = {.kind = "resnet20", .input = {3, 32, 32}, .outputs = 10},
       .optimizer = sgd_with_momentum()},
      {.name = "lstm",
       .batch = 32,
       .model = {.kind = "lstm", .outputs = 65, .hidden = {256}, .width = 64, .context = 64}},
      {.name = "gpt",
       .batch = 12,
       .model = {.kind = "gpt", .outputs = 65, .layers = 4, .heads = 4, .width = 128, .context = 64},
       .optimizer = clipped_adamw()},
      {.name = "gpt-wide",
       .batch = 4,
       .model = {.kind = "gpt", .outputs = 65, .layers = 6, .heads = 6, .width = 384, .context = 256},
       .optimizer = clipped_adamw()},
  };
}

std::vector<Workload> odd_workloads() {
  return {
      {.name = "mlp",
       .batch = 50,
       .model = {.kind = "mlp", .input = {784}, .outputs = 10, .hidden = {333, 100}}},
      {.name = "cnn", .batch = 50, .model = {.kind = "cnn", .input = {1, 28, 28}, .outputs = 10}},
      {.name = "resnet20",
       .batch = 50,
       .model = {.kind = "resnet20", .input = {3, 32, 32}, .outputs = 10},
       .optimizer = sgd_with_momentum()},
      {.name = "lstm",
       .batch = 50,
       .model = {.kind = "lstm", .outputs = 65, .hidden = {333}, .width = 100, .context = 50}},
      {.name = "gpt",
       .batch = 50,
       .model = {.kind = "gpt", .outputs = 65, .layers = 3, .heads = 4, .width = 100, .context = 33},
       .optimizer = clipped_adamw()},
  };
}

RandomInput::RandomInput(const Model& model, int64_t batch) {
  const ModelSettings& settings = model.settings();
  const Size n = Graph::size("n");
  if (settings.is_language_model()) {
    tensor_ = model.graph().labels("x", {.batch = {n, settings.context}});
    tokens_ = integers_below(settings.outputs, elements(tensor_, batch), "tokens");
  } else {
    tensor_ =
        model.graph().input("x", {.batch = {n}, .output = {settings.input.begin(), settings.input.end()}});
    features_ = normal_numbers(elements(tensor_, batch));
  }
}

TrainingStep::TrainingStep(const Workload& workload, const GraphOptions& options)
    : batch_(workload.batch), routine_(compile(Graph(options), workload)) {}

Routine TrainingStep::compile(const Graph& graph, const Workload& workload) {
  const std::unique_ptr<Model> model = make_model(graph.scope(), workload.model);
  const ModelSettings& settings = model->settings();
  input_ = RandomInput(*model, workload.batch);
  const Tensor& x = input_.tensor();
  const Tensor y = graph.labels("y", {.batch = x.shape().batch});
  labels_ = integers_below(settings.outputs, elements(y, workload.batch), "labels");
  bindings_.push_back(input_.binding());
  bindings_.emplace_back(y, labels_);

  loss_ = cross_entropy((*model)(x, Mode::train), y).named("loss");
  const Optimizer optimizer(loss_, workload.optimizer);
  if (graph.options().replicas->size() == 1) return graph.compile(grad_update(loss_), optimizer.update());
  const GradientAccumulator parts(loss_);
  return graph.compile(parts.add_first(Graph::size("n")), parts.finish(), optimizer.update());
}

int64_t TrainingStep::gradient_bytes() const {
  int64_t bytes = 0;
  for (const Tensor& parameter : parameters_of(loss_)) bytes += std::ssize(parameter.bytes());
  return bytes;
}

double TrainingStep::run() {
  routine_.run(bindings_);
  return routine_.item(loss_);
}

}  // namespace graft::bench
