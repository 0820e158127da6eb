#pragma once

#include <span>
#include <string>
#include <vector>

#include "framework/io/array.h"
#include "framework/io/blob.h"
#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

/// An open safetensors file. F32, F16, BF16 and F64 tensors are read as f32; integers and booleans as i32.
class Safetensors final : public TensorFile {
 public:
  /// Maps the file.
  explicit Safetensors(const std::string& path) : Safetensors(Blob::map_file(path)) {}
  explicit Safetensors(const Blob& file);

  const Settings& metadata() const { return metadata_; }

  /// A tensor's numbers as they are stored. Throws unless it exists.
  const Array& array(const std::string& tensor) const;

 private:
  void read_tensor(size_t index, std::span<std::byte> bytes) override;

  Settings metadata_;
  std::vector<Array> arrays_;
};

/// Saves atomically, straight from the caller's memory. Hugging Face's loaders want {"format", "pt"} in the
/// metadata.
void write_safetensors(const std::string& path, std::span<const TensorToSave> tensors,
                       const Settings& metadata = {});

}  // namespace graft
