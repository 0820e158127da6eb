#pragma once

#include <span>
#include <string>

#include "framework/io/tensor_file.h"
#include "framework/tensor/tensor.h"

// The two things that `load` must know of the state of optimizers and weight averages. Each of those has a
// scope of its own, numbered in the order of making: "optimizer", "optimizer2". So another order would swap
// their states, which a tensor of checksums in each scope, its identity, gives away. And files of Graft 0.2
// lack some of today's tensors.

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
