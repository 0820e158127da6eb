#pragma once

#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"
#include "framework/tensor/graph.h"

// A graph's tensors to and from files, by name.

namespace graft {

struct SaveOptions {
  /// For safetensors: the names of the recurrent layers that PyTorch has as an `LSTMCell` or `GRUCell`.
  std::vector<std::string> cells;
};

/// Saves the model's parameters and state, atomically: as safetensors if the path ends so, and else as a
/// checkpoint. Of the metadata, a safetensors file keeps only the model's settings. Its tensors have the
/// names of a PyTorch `state_dict`.
void save(const Graph& graph, const std::string& path, const Metadata& metadata = {},
          const SaveOptions& options = {});

// The same for a choice of tensors.

/// The parameters and the state that belong to the model, such as running statistics.
std::vector<Tensor> model_tensors(const Graph& graph);
/// Those, the state of optimizers and random streams, and the scalars that an optimizer or its loss reads.
std::vector<Tensor> training_tensors(const Graph& graph);

/// Borrows a stored tensor's values as it holds them, for `write_checkpoint` or `write_safetensors`. They are
/// valid until it is next trained, changed or asked for its memory.
TensorToSave to_save(const Tensor& tensor, std::string name);

void save(std::span<const Tensor> tensors, const std::string& path, const Metadata& metadata = {},
          const SaveOptions& options = {});
/// All or nothing. models/families/model_file.h has the same for a path.
LoadReport load(std::span<const Tensor> tensors, TensorFile& file, const LoadOptions& options = {});

}  // namespace graft
