#pragma once

#include "models/export/onnx/context.h"

namespace graft::to_onnx {

/// Each adds its nodes to the context's net, and notes there what the tensors hold afterwards.
/// The steps are assignments and loops, as `drop_unread` leaves them.
void translate_steps(Context& context, const detail::Steps& steps);
void translate_assignment(Context& context, const detail::Assign& assign);

}  // namespace graft::to_onnx
