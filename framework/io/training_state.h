#pragma once

#include <span>
#include <string>

#include "framework/io/tensor_file.h"
#include "framework/tensor/tensor.h"

// What loading knows of the state of optimizers and weight averages, each of which has a scope of its own.

namespace graft {

/// In that scope: the steps that each parameter has missed.
inline constexpr const char* missed_steps_name = "missed_steps";
/// In that scope: checksums of what the state belongs to, from coarse to fine.
inline constexpr const char* identity_name = "identity";

/// Throws if the file has one optimizer's or average's state under another's name, as it has if the program
/// that saved it made them in another order.
void require_same_order(std::span<const Tensor> tensors, TensorFile& file);

/// Whether the tensor is one of those checksums. They describe this program, so a load must not change them.
bool is_identity(const Tensor& tensor);

/// Whether it is training state that Graft 0.2 did not save yet, and the file is of that version.
bool is_newer_than(const TensorFile& file, const Tensor& tensor);

/// Gives such a tensor the value that the file implies. There, no parameter missed a step, and an average
/// only knew whether it had started.
void migrate(const Tensor& tensor, TensorFile& file);

}  // namespace graft
