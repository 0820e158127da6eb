#pragma once

#include "framework/tensor/detail/state.h"

/// Operators whose code depends on whether parameters are frozen, as batch norm's does. They store both
/// versions and each routine gathers one, so freezing counts even after the tensor was made.
namespace graft::detail {

/// In an operator's code: writes both versions. The first is for routines that are compiled while all of
/// these parameters are frozen.
void by_freezing(const std::vector<Tensor>& parameters, const std::function<void()>& if_frozen,
                 const std::function<void()>& otherwise);

/// Whether a routine that is compiled now has this block.
bool applies(const GraphState& state, const BlockStep& block);

/// Those of the tensor's `stages` that its code writes in a routine that is compiled now.
std::vector<TensorId> stages_in_use(const GraphState& state, const TensorRecord& record);

}  // namespace graft::detail
