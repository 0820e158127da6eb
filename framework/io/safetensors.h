#pragma once

#include <span>
#include <string>
#include <vector>

#include "framework/io/array.h"
#include "framework/io/blob.h"
#include "framework/io/metadata.h"
#include "framework/io/tensor_file.h"

namespace graft {

/// An open safetensors file. Its floats are listed and read as f32, and its integers and booleans as i32.
/// A load into memory of the stored type copies them as they are.
class Safetensors final : public TensorFile {
 public:
  /// Maps the file.
  explicit Safetensors(const std::string& path) : Safetensors(Blob::map_file(path)) {}
  explicit Safetensors(const Blob& file);

  const Settings& metadata() const { return metadata_; }

  /// A tensor's numbers as they are stored. Throws unless it exists.
  const Array& array(const std::string& tensor) const;

 private:
  void read_tensors(std::span<const TensorToLoad> targets, int threads) override;

  Settings metadata_;
  std::vector<Array> arrays_;
};

/// Saves atomically, straight from the caller's memory. Hugging Face's loaders want {"format", "pt"} in the
/// metadata.
void write_safetensors(const std::string& path, std::span<const TensorToSave> tensors,
                       const Settings& metadata = {});

bool is_safetensors_path(const std::string& path);

}  // namespace graft
