#pragma once

#include "graft.h"

namespace graft::test {

/// A language model's logits for three fixed tokens.
inline std::vector<float> logits_of(const Model& model) {
  const std::vector<int32_t> tokens{4, 0, 2};
  return evaluate(model(model.graph().constant({.batch = {1, 3}}, tokens), Mode::eval));
}

/// A data set with the one field "y".
inline SharedDataset targets(const std::vector<float>& values) {
  return array_dataset({{"y", Array(values, {std::ssize(values)})}});
}

}  // namespace graft::test
