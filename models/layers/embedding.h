#pragma once

#include "framework/tensor/graph.h"

namespace graft {

/// Integer ids [...] to their rows [..., width] of "weight" [count, width].
class Embedding {
 public:
  Embedding(const Scope& scope, int64_t count, int64_t width, Initializer init = init::normal(1),
            Where where = Where::current());

  Tensor operator()(const Tensor& ids, Where where = Where::current()) const;

  /// It has a linear layer's layout, so `linear(x, words.weight())` is an output layer that is tied to it.
  const Tensor& weight() const { return weight_; }

 private:
  std::string name_;
  Tensor weight_;
};

}  // namespace graft
