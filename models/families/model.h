#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "models/families/settings.h"
#include "models/layers/linear.h"
#include "models/layers/packing.h"
#include "models/layers/sequence_memory.h"
#include "ops/mode.h"

namespace graft {

/// A model of a `Family`. Its constructor declares all its parameters and state, so that they can be loaded
/// before it is first called.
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

  // A family with `head_layers` splits its models in two: the result is `head(features(x))`. With 0
  // `outputs`, there is no head, and the result is an embedding.

  bool has_trunk() const;
  /// The trunk's result [n, width]. Throws if it has no trunk.
  Tensor features(const Tensor& x, Mode mode) const;
  /// The model's result for these features. Throws if it has no trunk.
  Tensor head(const Tensor& features, Mode mode) const;
  /// The part of `head` before the `output_layer`, which is what that layer reads.
  virtual Tensor before_output(const Tensor& features, Mode /*mode*/) const { return features; }
  /// Whether a tensor of this name is in one of the family's `head_layers`, and so not in the trunk.
  bool is_in_head(const std::string& tensor) const;
  /// A frozen layer that nothing reads, which the model keeps for other programs. A file may lack it.
  virtual const Linear* spare_layer() const { return nullptr; }

  /// All that its family's `build` made, in that order.
  const std::vector<Linear>& linear_layers() const { return linear_layers_; }

  /// Folds LoRA adapters, if there are any, into the weights that they adapt. The model computes what it did
  /// before, and its parameters for which `is_adapter` is false are then those of an equal model without
  /// adapters.
  void merge_adapters() const;

  // `export_weights` folds the data's scalings into these two. They are null if there is no such layer.

  /// The layer that reads the input as it comes, if nothing else reads it.
  virtual const Linear* input_layer() const { return nullptr; }
  /// The head: the layer whose result is the model's. By default it gets no adapter.
  virtual const Linear* output_layer() const { return nullptr; }

 protected:
  Model(Graph graph, ModelSettings settings) : graph_(std::move(graph)), settings_(std::move(settings)) {}

  /// x in the shape in which `forward` takes it. Throws unless it fits the settings.
  Tensor checked_input(const Tensor& x) const;

 private:
  /// x fits the settings. Tokens have both axes in the batch row, and other inputs only the first.
  virtual Tensor forward(const Tensor& x, Mode mode) const = 0;
  /// The two halves of `forward`, for a model with a trunk.
  virtual Tensor forward_trunk(const Tensor& x, Mode mode) const;
  virtual Tensor forward_head(const Tensor& features, Mode mode) const;

  friend std::unique_ptr<Model> make_model(const Scope& scope, const ModelSettings& settings);

  Graph graph_;
  ModelSettings settings_;
  std::string scope_name_;
  std::vector<Linear> linear_layers_;
};

/// A model of a family that takes tokens. `Generator` samples from it.
class LanguageModel : public Model {
 public:
  /// The logits [n, outputs] of the token that follows a piece of a sequence, in `Mode::eval`. The piece has
  /// both of its axes [n, length] in the batch row, and starts at the memory's position.
  virtual Tensor next_logits(const Tensor& piece, SequenceMemory& memory) const = 0;
  /// Whether `next_logits` also takes a memory of several sequences, each at its own position. Otherwise n is
  /// always 1, and `Generator::generate_all` writes one sequence after another.
  virtual bool reads_sequences_together() const { return false; }

  /// The logits [n, count, outputs] at just these `rows` [n, count], which number the n * length tokens in
  /// order. A family saves time and memory if it overrides this to call `pick_rows` before its head.
  virtual Tensor forward_at(const Tensor& tokens, const Tensor& rows, Mode mode) const;
  /// The same for a batch that may be packed. Unless a family overrides it, the padding is computed too.
  virtual Tensor forward_packed(const Tensor& tokens, const Tensor& rows, const Packing& /*packing*/,
                                Mode mode) const {
    return forward_at(tokens, rows, mode);
  }

  /// How many of the last tokens it can see, if there is a limit.
  std::optional<int64_t> window() const;

  /// Expires with the model, and does not keep it alive.
  std::weak_ptr<const LanguageModel> watch() const { return self_; }

 protected:
  using Model::Model;

 private:
  std::shared_ptr<const LanguageModel> self_{this, [](const LanguageModel*) {}};
};

/// From [n, length, width] to [n, count, width], for `LanguageModel::forward_at`.
Tensor pick_rows(const Tensor& sequences, const Tensor& rows);

/// Builds a model of the family that `settings.kind` names, with its parameters in the scope, usually
/// `g.scope()`. With a `lora_rank`, its linear layers get adapters, and all else is frozen but a head on a
/// trunk. docs/models.md lists the parameters' names and layouts.
std::unique_ptr<Model> make_model(const Scope& scope, const ModelSettings& settings);

}  // namespace graft
