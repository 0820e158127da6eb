#pragma once

#include "framework/tensor/graph.h"

namespace graft {

struct LinearOptions {
  int64_t inputs = inferred;  ///< From the first use, if left out.
  bool bias = true;           ///< It starts at zero.
  Initializer init = init::fan_in();
  /// Stores the weight as [inputs, outputs], as GPT-2's files do.
  bool transposed = false;
  /// Above 0, adds a low-rank adapter and freezes the weight and the bias. The layer then computes with
  /// weight + lora_b lora_a, where "lora_a" is [rank, inputs] and "lora_b", [outputs, rank], starts at zero.
  int64_t lora_rank = 0;
};

/// x [..., inputs] to [..., outputs], with "weight" [outputs, inputs] and "bias" [outputs].
class Linear {
 public:
  Linear(const Scope& scope, int64_t outputs, const LinearOptions& options = {},
         Where where = Where::current());

  Tensor operator()(const Tensor& x, Where where = Where::current()) const;

  const Tensor& weight() const { return weight_; }
  const Tensor& bias() const { return bias_; }
  bool is_transposed() const { return is_transposed_; }

  /// Adds the adapter's product to the weight and zeroes "lora_b", so the layer computes what it did before,
  /// and would do so without the adapter. With no adapter, it is the no-op.
  Code merge_adapter() const;

 private:
  Tensor project(const Tensor& x, Where where) const;

  std::string name_;
  bool is_transposed_;
  Tensor weight_;
  Tensor bias_;
  Tensor lora_a_;
  Tensor lora_b_;
};

/// Whether the parameter is a "lora_a" or a "lora_b".
bool is_adapter(const Tensor& parameter);

}  // namespace graft
