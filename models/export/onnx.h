#pragma once

#include "framework/io/metadata.h"
#include "framework/tensor/tensor.h"

namespace graft {

struct OnnxOutput {
  std::string name;
  Tensor tensor;
};

struct OnnxOptions {
  /// The file's inputs, in order. By default, the inputs that the outputs depend on, in order of creation.
  /// A `Graph::scalar` or `Graph::symbol` can be among them; otherwise its present value is stored.
  std::vector<Tensor> inputs;
  Settings metadata;
  /// Random numbers are refused unless this is set, as they usually mean that `Mode::eval` was forgotten.
  /// The runtime draws its own, from the same distribution.
  bool allow_random = false;
};

/// Writes the code that computes the outputs as an ONNX model of opset 18, atomically.
///
///     export_onnx({{"logits", model(x, Mode::eval)}}, "model.onnx");
///
/// Inputs, parameters and state keep their names and layouts, sizes that are symbols stay free, and integers
/// become int64. It translates statements, so users' operators export as the built-in ones do. Throws, naming
/// the operator and its source line, if one updates state, merges replicas, calls a function or uses `when`.
void export_onnx(const std::vector<OnnxOutput>& outputs, const std::string& path,
                 const OnnxOptions& options = {});

}  // namespace graft
