#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "framework/tensor/graph.h"

namespace graft {

struct LinearOptions {
  int64_t inputs = inferred;  ///< From the first use, if left out.
  bool bias = true;           ///< It starts at zero.
  Initializer init = init::fan_in();
  /// Stores the weight as [inputs, outputs], as GPT-2's files do.
  bool transposed = false;
  /// Above 0, the layer starts with an adapter: see `Linear::add_adapter`.
  int64_t lora_rank = 0;
  double lora_alpha = 0;
};

/// A low-rank change to a weight (LoRA): `scale() * b a`.
struct Adapter {
  int64_t rank = 0;
  double alpha = 0;
  Tensor a;  ///< "lora_a", [rank, inputs].
  Tensor b;  ///< "lora_b", [outputs, rank]. It starts at zero, so a new adapter changes nothing.
  bool was_merged = false;  ///< Set by `Linear::merge_adapter`. The weight then holds what it had learnt.

  double scale() const { return alpha / static_cast<double>(rank); }
};

/// x [..., inputs] to [..., outputs], with "weight" [outputs, inputs] and "bias" [outputs]. A copy is
/// the same layer.
class Linear {
 public:
  Linear(const Scope& scope, int64_t outputs, const LinearOptions& options = {},
         Where where = Where::current());

  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

  const std::string& name() const { return name_; }
  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }
  bool is_transposed() const { return is_transposed_; }

  /// Freezes the weight and the bias, and gives the layer an adapter, with which all later calls compute. An
  /// alpha of 0 stands for the rank, and so for a scale of 1. Throws if it has an adapter of another rank.
  void add_adapter(int64_t rank, double alpha = 0, Where where = Where::current()) const;
  /// Null if it has none.
  const Adapter* adapter() const { return adapter_->rank > 0 ? adapter_.get() : nullptr; }
  /// Adds the adapter's product to the weight and zeroes "lora_b", so the layer computes what it did before,
  /// and would do so without the adapter. With no adapter, it is the no-op. Compile it with `Precision::f32`.
  Code merge_adapter() const;

 private:
  Tensor project(const Tensor& x, Where where) const;

  std::string name_;
  int64_t inputs_;
  int64_t outputs_;
  bool is_transposed_;
  Tensor weight_;
  Tensor bias_;
  CopiedOnMove<std::shared_ptr<Adapter>> adapter_ = std::make_shared<Adapter>();
};

/// Whether the parameter is a "lora_a" or a "lora_b".
bool is_adapter(const Tensor& parameter);

/// Calls `build`, and gives the linear layers that it made on this thread, in that order.
std::vector<Linear> linear_layers_made_by(const std::function<void()>& build);

}  // namespace graft
