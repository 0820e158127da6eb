#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace graft {

/// How a GGUF file stores a tensor's numbers.
enum class GgufType : uint8_t {
  f32,
  f16,
  bf16,
  q8_0,  ///< Blocks of 32 signed bytes, each block with a scale in f16.
};

struct GgufTypeInfo {
  GgufType type;
  std::string_view name;
  uint32_t tensor_code;  ///< ggml's `ggml_type`.
  uint32_t file_code;    ///< llama.cpp's `llama_ftype`, for a file whose matrices have this type.
  /// A row is a whole number of blocks.
  int64_t numbers_in_block;
  int64_t bytes_in_block;
};

/// In the order of the enum.
// clang-format off
inline constexpr auto gguf_types = std::to_array<GgufTypeInfo>({
    {.type = GgufType::f32, .name = "f32", .tensor_code = 0, .file_code = 0,
     .numbers_in_block = 1, .bytes_in_block = 4},
    {.type = GgufType::f16, .name = "f16", .tensor_code = 1, .file_code = 1,
     .numbers_in_block = 1, .bytes_in_block = 2},
    {.type = GgufType::bf16, .name = "bf16", .tensor_code = 30, .file_code = 32,
     .numbers_in_block = 1, .bytes_in_block = 2},
    {.type = GgufType::q8_0, .name = "q8_0", .tensor_code = 8, .file_code = 7,
     .numbers_in_block = 32, .bytes_in_block = 34},
});
// clang-format on

constexpr const GgufTypeInfo& gguf_info(GgufType type) { return gguf_types.at(static_cast<size_t>(type)); }

}  // namespace graft
