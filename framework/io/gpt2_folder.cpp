#include <algorithm>
#include <filesystem>

#include <graft/base/parse_number.h>
#include <graft/io/file_error.h>
#include <graft/io/gpt2_folder.h>
#include <graft/io/json.h>
#include <graft/io/safetensors.h>

namespace graft {
namespace {

class Config {
 public:
  explicit Config(const std::string& path)
      : path_(path), members_(read_json_object(Blob::map_file(path).bytes(), path)) {}

  /// Throws unless the key is left out or has one of these values.
  void require(const std::string& key, const std::vector<std::string>& allowed) const {
    const auto found = members_.find(key);
    if (found == members_.end() || std::ranges::count(allowed, found->second) > 0) return;
    throw file_error(path_, key, " is ", in_quotes(found->second), ", and Graft's GPT-2 needs ", allowed[0]);
  }

  /// `usual` is what transformers assumes where the key is left out.
  int64_t size(const std::string& key, int64_t usual) const {
    const auto found = members_.find(key);
    if (found == members_.end()) return usual;
    const std::string& written = found->second;
    const int32_t size = parse_number<int32_t>(written).value_or(0);
    if (size < 1) throw file_error(path_, key, " must be a whole number above 0, not ", in_quotes(written));
    return size;
  }

 private:
  std::string path_;
  Settings members_;
};

Metadata metadata_from(const Config& config) {
  config.require("model_type", {"gpt2"});
  const int64_t width = config.size("n_embd", 768);
  const int64_t context = config.size("n_positions", 1024);
  const int64_t vocabulary = config.size("vocab_size", 50257);
  config.require("activation_function", {"gelu_new", "gelu_pytorch_tanh", "gelu_fast"});
  config.require("layer_norm_epsilon", {"1e-05"});
  config.require("n_inner", {text(4 * width)});
  config.require("scale_attn_weights", {"true"});
  config.require("scale_attn_by_inverse_layer_idx", {"false"});
  config.require("add_cross_attention", {"false"});
  config.require("tie_word_embeddings", {"true"});
  return {.model = {{"model", "gpt"},
                    {"outputs", text(vocabulary)},
                    {"layers", text(config.size("n_layer", 12))},
                    {"heads", text(config.size("n_head", 12))},
                    {"width", text(width)},
                    {"context", text(context)}},
          .preprocessing =
              Preprocessing{.task = Task::next_token, .input_dims = {context}, .outputs = vocabulary}};
}

/// Some of these files lack the prefix of their names, and some hold causal masks or a copy of the tied head.
class Gpt2Tensors final : public TensorFile {
 public:
  explicit Gpt2Tensors(const std::string& path) : TensorFile(path), file_(path) {
    for (TensorInfo info : file_.tensors()) {
      if (is_redundant(info.name)) continue;
      stored_names_.push_back(info.name);
      if (!info.name.starts_with(prefix)) info.name.insert(0, prefix);
      add(std::move(info));
    }
  }

 private:
  static constexpr std::string_view prefix = "transformer.";

  static bool is_redundant(std::string_view name) {
    return name == "lm_head.weight" || name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
  }

  void read_tensor(size_t index, std::span<std::byte> bytes) override {
    file_.read(stored_names_[index], bytes);
  }

  Safetensors file_;
  std::vector<std::string> stored_names_;
};

}  // namespace

ModelFile open_gpt2_folder(const std::string& folder) {
  const std::filesystem::path root(folder);
  if (std::error_code ignored; !exists(root / "config.json", ignored)) {
    throw file_error(folder, "is a folder without the config.json of a Hugging Face GPT-2 model; ",
                     "for a training run, name its best.ckpt or last.ckpt");
  }
  const Metadata metadata = metadata_from(Config(root / "config.json"));
  return {std::make_unique<Gpt2Tensors>(root / "model.safetensors"), metadata};
}

}  // namespace graft
