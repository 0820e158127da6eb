#pragma once

#include <string>
#include <vector>

#include "framework/tensor/graph.h"

// What a schedule's or a rule's code is made of.

namespace graft::detail {

/// The tensor and all that it is computed from, in order of creation.
std::vector<Tensor> tensors_behind(const Tensor& tensor);

/// The tensors that its statements read, and all behind those, in order of creation.
std::vector<Tensor> tensors_read_by(const Code& code);

/// Makes checkpoints of the training state hold those of these that are a `Graph::scalar`.
void save_scalars_with_training(const std::vector<Tensor>& tensors);
/// The same for those that are a `Graph::symbol`.
void save_symbols_with_training(const std::vector<Tensor>& tensors);

/// Its statements' right sides, "mul(0.1, add(step, 1))", with the code and the constants behind them. The
/// tensor `step` goes by that name.
std::string formula_text(const Code& code, const Tensor& step);

/// The numbers in its statements, in order.
std::vector<double> numbers_in(const Code& code);

}  // namespace graft::detail
