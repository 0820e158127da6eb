#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

/// checkpoint.proto's message of this name, as plain values.
struct CheckpointHeader {
  Metadata metadata;
  std::vector<TensorInfo> tensors;  ///< With the types in which they are stored.
};

std::string serialize_checkpoint_header(const CheckpointHeader& header);

/// Throws an error that names `file` unless the message parses and its parts agree with each other.
CheckpointHeader parse_checkpoint_header(std::string_view bytes, uint32_t format_version,
                                         const std::string& file);

}  // namespace graft
