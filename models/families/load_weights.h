#pragma once

#include <vector>

#include "framework/io/tensor_file.h"
#include "models/families/model.h"

namespace graft {

struct WeightOptions {
  /// The model's `output_layer` keeps its initial values, and so does any other layer of the head that the
  /// file lacks.
  bool new_head = false;
  /// Adapters that the file lacks keep their initial values.
  bool new_adapters = false;
  /// For all other tensors.
  LoadOptions allowed;
};

/// Loads the parameters and the state of a model, all or nothing. A model with a trunk passes over the
/// tensors of other heads than its own. The report lists only the differences that `allowed` let through.
LoadReport load_weights(const Model& model, TensorFile& file, const WeightOptions& options = {});

/// The tensors that `load_weights` asks of the file.
std::vector<Tensor> tensors_to_load(const Model& model, const TensorFile& file, const WeightOptions& options);

}  // namespace graft
