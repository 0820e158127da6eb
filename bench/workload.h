#pragma once

#include "models/families/model.h"
#include "optim/adam.h"

namespace graft::bench {

/// A model, a batch size and the optimizer that the peers use for it. Change them to measure other sizes.
struct Workload {
  std::string name;
  int64_t batch = 0;
  ModelSettings model;
  OptimizerSpec optimizer = AdamW::Options{.lr = 1e-4, .weight_decay = 0.01};
  /// In which its frozen matrices are held, as those of the published model are.
  ElementType frozen_type = ElementType::f32;
};

/// The seven that the peers run too.
std::vector<Workload> standard_workloads();
/// Sizes that suit no vector width or block.
std::vector<Workload> odd_workloads();
/// The architectures of published models, with random weights.
std::vector<Workload> finetuning_workloads();
/// Llama 3.2 1B's architecture, with LoRA on 1,024 tokens.
Workload llama_1b_workload();

std::unique_ptr<Model> model_of(const Workload& workload, const Graph& graph);

/// A batch of random features or tokens, for the input "x" that it declares in the model's graph.
class RandomInput {
 public:
  RandomInput() = default;
  RandomInput(const Model& model, int64_t batch);

  const Tensor& tensor() const { return tensor_; }
  Binding binding() const {
    return tokens_.empty() ? Binding(tensor_, features_) : Binding(tensor_, tokens_);
  }

 private:
  Tensor tensor_;
  std::vector<float> features_;
  std::vector<int32_t> tokens_;
};

/// A workload's whole training step, on one fixed random batch.
class TrainingStep {
 public:
  explicit TrainingStep(const Workload& workload, const GraphOptions& options = {});
  // The bindings point into the batch.
  TrainingStep(const TrainingStep&) = delete;
  TrainingStep& operator=(const TrainingStep&) = delete;
  ~TrainingStep() = default;

  /// What a rank adds up with the others in each step.
  int64_t gradient_bytes() const;

  /// Binds the batch, updates every weight, and gives the loss.
  double run();

  Plan plan() const { return routine_.plan({{"n", batch_}}); }
  Plan simulate(int threads) const { return routine_.simulate(threads, {{"n", batch_}}); }
  Plan profile() const { return routine_.profile(bindings_); }

 private:
  Routine compile(const Graph& graph, const Workload& workload);

  int64_t batch_;
  RandomInput input_;
  std::vector<int32_t> labels_;
  std::vector<Binding> bindings_;
  Tensor loss_;
  Routine routine_;
};

}  // namespace graft::bench
