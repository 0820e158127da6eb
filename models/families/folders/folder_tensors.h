#pragma once

#include <deque>
#include <string>
#include <vector>

#include "framework/io/folder_files.h"
#include "framework/io/safetensors.h"
#include "framework/io/tensor_selection.h"
#include "models/families/folders/folder_format.h"

namespace graft {

/// The tensors of all of a folder's safetensors files, under the model's names.
class FolderTensors final : public TensorSelection {
 public:
  /// With the settings that the folder's text files give.
  FolderTensors(const FolderListing& folder, const ModelSettings& settings);

  /// Whether the head has a weight that is not the embedding.
  bool has_own_head() const;

 private:
  struct Source {
    Safetensors* file = nullptr;
    const TensorInfo* stored = nullptr;

    const Array& array() const { return file->array(stored->name); }
  };

  void add_source(const std::string& name, const Source& source);
  void add_head(const Source& head, const std::string& embedding, bool ties_head);

  std::deque<Safetensors> files_;     // A deque grows without moving what it holds.
  std::vector<const Array*> arrays_;  // One for each of `tensors()`.
};

}  // namespace graft
