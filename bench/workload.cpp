#include "bench/workload.h"

#include "framework/base/random.h"
#include "models/families/family.h"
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

OptimizerSpec gentle_adamw() { return AdamW::Options{.lr = 1e-5, .weight_decay = 0.01, .clip = 1}; }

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

std::vector<Workload> finetuning_workloads() {
  const ModelSettings minilm{.kind = "bert",
                             .outputs = 77,
                             .layers = 6,
                             .heads = 12,
                             .width = 384,
                             .context = 64,
                             .dropout = 0.1,
                             .own = {{"vocabulary", 30522}, {"mlp_width", 1536}}};
  const auto smollm = [](int64_t context) {
    return ModelSettings{.kind = "llama",
                         .outputs = 49152,
                         .layers = 30,
                         .heads = 9,
                         .width = 576,
                         .context = context,
                         .lora_rank = 16,
                         .own = {{"kv_heads", 3}, {"mlp_width", 1536}}};
  };
  const ModelSettings resnet18{.kind = "resnet", .input = {3, 224, 224}, .outputs = 10};
  const ModelSettings vit_small{
      .kind = "vit", .input = {3, 224, 224}, .outputs = 10, .layers = 12, .heads = 6, .width = 384};
  const OptimizerSpec gentle = gentle_adamw();
  constexpr ElementType bf16 = ElementType::bf16;
  return {
      {.name = "minilm", .batch = 32, .model = minilm, .optimizer = gentle},
      {.name = "smollm", .batch = 2, .model = smollm(256), .optimizer = gentle, .frozen_type = bf16},
      {.name = "smollm-long", .batch = 1, .model = smollm(2048), .optimizer = gentle, .frozen_type = bf16},
      {.name = "resnet18", .batch = 16, .model = resnet18, .optimizer = gentle},
      {.name = "vit", .batch = 8, .model = vit_small, .optimizer = gentle},
  };
}

Workload llama_1b_workload() {
  const ModelSettings model{.kind = "llama",
                            .outputs = 128256,
                            .layers = 16,
                            .heads = 32,
                            .width = 2048,
                            .context = 1024,
                            .lora_rank = 16,
                            .own = {{"kv_heads", 8}, {"mlp_width", 8192}}};
  return {.name = "llama-1b",
          .batch = 1,
          .model = model,
          .optimizer = gentle_adamw(),
          .frozen_type = ElementType::bf16};
}

std::unique_ptr<Model> model_of(const Workload& workload, const Graph& graph) {
  std::unique_ptr<Model> model = make_model(graph.scope(), workload.model);
  if (workload.frozen_type == ElementType::f32) return model;
  for (const Tensor& parameter : graph.parameters()) {
    if (parameter.is_frozen() && parameter.rank() == 2) parameter.store_as(workload.frozen_type);
  }
  return model;
}

RandomInput::RandomInput(const Model& model, int64_t batch) {
  const ModelSettings& settings = model.settings();
  const Size n = Graph::size("n");
  const bool is_encoder = settings.family().takes == SampleKind::texts;
  if (settings.is_language_model() || is_encoder) {
    const int64_t vocabulary = is_encoder ? settings.own.at("vocabulary").integer() : settings.outputs;
    tensor_ = model.graph().labels("x", {.batch = {n, settings.context}});
    tokens_ = integers_below(vocabulary, elements(tensor_, batch), "tokens");
  } else {
    tensor_ =
        model.graph().input("x", {.batch = {n}, .output = {settings.input.begin(), settings.input.end()}});
    features_ = normal_numbers(elements(tensor_, batch));
  }
}

TrainingStep::TrainingStep(const Workload& workload, const GraphOptions& options)
    : batch_(workload.batch), routine_(compile(Graph(options), workload)) {}

Routine TrainingStep::compile(const Graph& graph, const Workload& workload) {
  const std::unique_ptr<Model> model = model_of(workload, graph);
  const ModelSettings& settings = model->settings();
  input_ = RandomInput(*model, workload.batch);
  const Tensor& x = input_.tensor();
  const Tensor logits = (*model)(x, Mode::train);
  const Tensor y = graph.labels("y", {.batch = logits.shape().batch});
  labels_ = integers_below(settings.outputs, elements(y, workload.batch), "labels");
  bindings_.push_back(input_.binding());
  bindings_.emplace_back(y, labels_);

  loss_ = cross_entropy(logits, y).named("loss");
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
