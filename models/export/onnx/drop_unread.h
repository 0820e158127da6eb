#pragma once

#include <set>

#include "framework/tensor/detail/steps.h"

namespace graft::to_onnx {

detail::Steps drop_unread(const detail::Steps& steps, const std::set<detail::TensorId>& outputs);

}  // namespace graft::to_onnx
