#include "models/families/folders/folder_tensors.h"

#include <optional>

#include "framework/io/file_error.h"
#include "models/families/family.h"

namespace graft {
namespace {

constexpr const char* head_weight = "lm_head.weight";

bool are_the_same(const Array& a, const Array& b) {
  const bool are_equal = a.type() == b.type() && a.dims() == b.dims() && a.bytes() == b.bytes();
  a.release(0, a.count());
  b.release(0, b.count());
  return are_equal;
}

}  // namespace

FolderTensors::FolderTensors(const FolderListing& folder, const ModelSettings& settings)
    : TensorSelection(folder.path) {
  const FolderFormat& format = settings.family().folder;
  const bool ties_head = !settings.untied_head;
  const bool may_tie = !format.tied_embedding.empty();
  std::optional<Source> head;
  for (const std::string& shard : weight_files(folder)) {
    Safetensors& file = files_.emplace_back(folder.path_of(shard));
    for (const TensorInfo& stored : file.tensors()) {
      const Source source{.file = &file, .stored = &stored};
      const std::string full_name = sub_folder_of(shard) + stored.name;
      const std::optional<std::string> name =
          format.tensor_name ? format.tensor_name(full_name, settings) : full_name;
      if (may_tie && name == head_weight) {
        head = source;
      } else if (name) {
        add_source(*name, source);
      }
    }
  }
  if (head) {
    add_head(*head, format.tied_embedding, ties_head);
  } else if (may_tie && !ties_head) {
    throw file_error(folder.path, "has no ", head_weight, ", though tie_word_embeddings is false");
  }
}

bool FolderTensors::has_own_head() const { return find(head_weight) != nullptr; }

void FolderTensors::add_source(const std::string& name, const Source& source) {
  add_as(name, *source.file, *source.stored);
  arrays_.push_back(&source.array());
}

// As in transformers: a tied weight may be stored under either name, and two that differ are not tied,
// whatever the configuration says.
void FolderTensors::add_head(const Source& head, const std::string& embedding, bool ties_head) {
  if (ties_head && find(embedding) == nullptr) {
    add_source(embedding, head);
  } else if (!ties_head || !are_the_same(head.array(), *arrays_[index_of(embedding)])) {
    add_source(head_weight, head);
  }
}

}  // namespace graft
