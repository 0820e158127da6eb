#include "framework/io/gpt2_folder.h"

#include <filesystem>
#include <memory>
#include <string_view>
#include <vector>

#include "framework/io/file_error.h"
#include "framework/io/gpt2_config.h"
#include "framework/io/safetensors.h"

namespace graft {
namespace {

constexpr const char* embedding_name = "transformer.wte.weight";
constexpr const char* head_name = "lm_head.weight";

// The files of a bare GPT2Model lack the prefix.
std::string full_name(const std::string& stored) {
  const bool is_full = stored.starts_with("transformer.") || stored.starts_with("lm_head.");
  return is_full ? stored : "transformer." + stored;
}

// Old files hold them, and transformers passes over them too.
bool is_causal_mask(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
}

/// The file's tensors under the names of the model `gpt`.
class Gpt2Tensors final : public TensorFile {
 public:
  Gpt2Tensors(const std::string& path, bool ties_head) : TensorFile(path), file_(path) {
    for (const TensorInfo& info : file_.tensors()) {
      if (info.name != head_name && !is_causal_mask(info.name)) add_as(full_name(info.name), info);
    }
    if (const TensorInfo* head = file_.find(head_name)) add_head(*head, ties_head);
  }

 private:
  // As in transformers: a tied weight may be stored under either name, and two that differ are not tied,
  // whatever the configuration says.
  void add_head(const TensorInfo& head, bool is_tied) {
    if (is_tied && find(embedding_name) == nullptr) {
      add_as(embedding_name, head);
    } else if (!is_tied || !equals_embedding(file_.array(head.name))) {
      add_as(head_name, head);
    }
  }

  bool equals_embedding(const Array& head) const {
    const Array& embedding = file_.array(stored_names_[index_of(embedding_name)]);
    return head.type() == embedding.type() && head.dims() == embedding.dims() &&
           head.bytes() == embedding.bytes();
  }

  void add_as(const std::string& name, const TensorInfo& stored) {
    add({.name = name, .type = stored.type, .dims = stored.dims});
    stored_names_.push_back(stored.name);
  }

  void read_tensor(size_t index, ElementType /*type*/, std::span<std::byte> bytes) override {
    file_.read(stored_names_[index], bytes);
  }

  Safetensors file_;
  std::vector<std::string> stored_names_;
};

Metadata metadata_from(const Gpt2Config& config) {
  return {.model = {{"model", "gpt"},
                    {"outputs", text(config.vocabulary)},
                    {"layers", text(config.layers)},
                    {"heads", text(config.heads)},
                    {"width", text(config.width)},
                    {"context", text(config.context)}}};
}

}  // namespace

ModelFile open_gpt2_folder(const std::string& folder) {
  const std::filesystem::path root(folder);
  if (std::error_code ignored; !exists(root / "config.json", ignored)) {
    throw file_error(folder, "is a folder without the config.json of a Hugging Face GPT-2 model; ",
                     "for a training run, name its best.ckpt or last.ckpt");
  }
  const Gpt2Config config = read_gpt2_config(root / "config.json");
  auto tensors = std::make_unique<Gpt2Tensors>(root / "model.safetensors", config.ties_head);
  const bool has_own_head = tensors->find(head_name) != nullptr;
  if (!config.ties_head && !has_own_head)
    throw file_error(tensors->name(), "has no ", head_name, ", though tie_word_embeddings is false");

  Metadata metadata = metadata_from(config);
  if (has_own_head) metadata.model["untied_head"] = "true";
  return {.tensors = std::move(tensors), .metadata = metadata};
}

}  // namespace graft
