#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "framework/io/gguf.h"

namespace graft {

/// What llama.cpp calls a layer, and how it wants the layer's "weight" and "bias".
struct GgufLayer {
  std::string name;
  /// Whether the model holds the weight as [inputs, outputs]. The file has [outputs, inputs].
  bool is_transposed = false;
  /// Above 0, the outputs are heads of this width whose halves get interleaved: 0 1 2 3 4 5 => 0 3 1 4 2 5.
  int64_t interleaved_width = 0;
  /// Above 0, the file has only so many of the weight's rows.
  int64_t first_rows = 0;
  /// Whether the weight is f32 in a file of any type, as vectors are.
  bool stays_f32 = false;
};

/// A model as one of llama.cpp's architectures.
struct GgufLayout {
  std::string architecture;
  /// Keys without the architecture, as in "rope.freq_base". Those that follow from `layers`, `heads`,
  /// `width`, `context` and `outputs` are written for every family.
  GgufMetadata settings;
  /// By their names in the model. Every parameter must belong to one.
  std::map<std::string, GgufLayer> layers;
  /// Vectors that are no parameters of the model, by their names in the file.
  std::map<std::string, std::vector<float>> constants;
};

}  // namespace graft
