#pragma once

#include "models/families/settings.h"
#include "models/layers/sequence_memory.h"
#include "ops/mode.h"

namespace graft {

/// One of the ready models. All its parameters and state are in the graph, with their shapes, from
/// construction on.
class Model {
 public:
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  virtual ~Model() = default;

  /// With the defaults filled in.
  const ModelSettings& settings() const { return settings_; }
  const Graph& graph() const { return graph_; }

  /// From x [n, input...] to logits or predictions [n, outputs]. A language model goes from integer tokens
  /// [n, length] to the logits [n, length, outputs] of the token after each one. Every call uses the same
  /// weights.
  Tensor operator()(const Tensor& x, Mode mode) const;

  /// Folds LoRA adapters, if there are any, into the weights that they adapt. The model computes what it did
  /// before, and its parameters for which `is_adapter` is false are then those of an equal model without
  /// adapters.
  virtual void merge_adapters() const {}

 protected:
  Model(Graph graph, ModelSettings settings) : graph_(std::move(graph)), settings_(std::move(settings)) {}

 private:
  /// x fits the settings. Tokens have both axes in the batch row, and other inputs only the first.
  virtual Tensor forward(const Tensor& x, Mode mode) const = 0;

  Graph graph_;
  ModelSettings settings_;
};

/// `lstm`, `gru` or `gpt`. `Generator` samples from it.
class LanguageModel : public Model {
 public:
  /// The logits [n, outputs] of the token that follows a piece of a sequence, in `Mode::eval`. The piece has
  /// both of its axes [n, length] in the batch row, and starts at the memory's position.
  virtual Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const = 0;

  /// How many of the last tokens it can see, if there is a limit.
  virtual std::optional<int64_t> window() const { return std::nullopt; }

 protected:
  using Model::Model;
};

/// Declares the model's parameters in the scope, usually `g.scope()`. docs/models.md lists their names and
/// layouts. Those of `gpt` are GPT2LMHeadModel's: they start with "transformer.", but for an untied
/// "lm_head".
std::unique_ptr<Model> make_model(const Scope& scope, const ModelSettings& settings);

}  // namespace graft
