#pragma once

#include <span>
#include <string>
#include <vector>

#include "framework/io/tensor_file.h"

namespace graft {

/// Tensors of other files, as one file, and perhaps under other names. Those files must outlive it.
class TensorSelection : public TensorFile {
 public:
  explicit TensorSelection(std::string name) : TensorFile(std::move(name)) {}

  /// Adds one of the file's `tensors()`. Throws if the name is taken.
  void add_as(const std::string& name, TensorFile& file, const TensorInfo& stored);

 private:
  struct Source {
    TensorFile* file = nullptr;
    std::string name;
  };

  void read_tensors(std::span<const TensorToLoad> targets, int threads) override;

  std::vector<Source> sources_;  // One for each of `tensors()`.
};

}  // namespace graft
