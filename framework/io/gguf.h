#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "framework/io/gguf_type.h"

// GGUF, the container that llama.cpp reads, in version 3. What its keys and tensors mean is up to the caller.

namespace graft {

/// llama.cpp refuses a key whose value has another type than it expects.
using GgufValue = std::variant<bool, uint32_t, float, std::string, std::vector<int32_t>, std::vector<float>,
                               std::vector<std::string>>;
using GgufMetadata = std::vector<std::pair<std::string, GgufValue>>;

struct GgufTensor {
  std::string name;
  GgufType type = GgufType::f32;
  /// In Graft's order: the last is the length of a row.
  std::vector<int64_t> dims;
  /// Fills `numbers` with a row.
  std::function<void(int64_t row, std::span<float> numbers)> read_row;
};

/// Saves atomically, and holds one row at a time. Throws at a number that is not finite, or would not be in
/// its tensor's type.
void write_gguf(const std::string& path, const GgufMetadata& metadata, std::span<const GgufTensor> tensors);

}  // namespace graft
