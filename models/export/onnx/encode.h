#pragma once

#include "framework/io/metadata.h"
#include "models/export/onnx/net.h"

namespace graft::to_onnx {

/// Turns the model into ONNX's messages, has ONNX's checker look at them, and writes them atomically.
void write_model(const Model& model, const Settings& metadata, const std::string& path);

}  // namespace graft::to_onnx
