#pragma once

#include "framework/tensor/graph.h"
#include "models/data/dataset.h"
#include "models/layers/packing.h"

namespace graft {

/// A graph input for each field of a data set, of the field's name and type.
///
/// The first axis is the size "n". A varying dim is the size that the field's `varying_name` names; further
/// ones add 2, 3, ... to that name. Integers have all their axes in the batch row, as labels and tokens do.
/// Floats have those up to the last varying one there, and the rest in the output row: the field
/// f32 {Field::varying, 80} becomes `n,length|80`.
class Inputs {
 public:
  /// Inputs that the graph already has, of the same name, type and shape, are used again.
  Inputs(const Graph& graph, const std::vector<Field>& fields);

  /// Throws if there is no such field.
  const Tensor& operator[](std::string_view field) const;

  bool has(std::string_view field) const;

  /// Of that field of tokens. If the data set is not `packed`, it is one that leaves the layout as it is.
  Packing packing(const std::string& tokens = "x") const;

  /// The number of samples in a batch.
  static Size samples() { return Graph::size("n"); }

  /// For `Routine::run`. They borrow the batch's memory, and are valid until the next call.
  Bindings bind(const Batch& batch);

 private:
  std::vector<std::string> names_;
  std::vector<Tensor> tensors_;
  std::vector<Binding> bindings_;
};

}  // namespace graft
