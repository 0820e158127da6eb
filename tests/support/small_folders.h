#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <utility>

#include "framework/io/folder_files.h"
#include "framework/io/save.h"
#include "models/families/folders/model_folder.h"
#include "models/families/model.h"

// Hugging Face model folders with small random models.

namespace graft::test {

/// Two layers of width 16, with four heads that share two of keys and values.
inline ModelSettings small_llama(OwnSettings own = {}, int64_t vocabulary = 11) {
  own.merge(OwnSettings{{"kv_heads", 2}, {"mlp_width", 24}});
  return {.kind = "llama",
          .outputs = vocabulary,
          .layers = 2,
          .heads = 4,
          .width = 16,
          .context = 64,
          .own = std::move(own)};
}

/// Its weights are larger than a model starts with, so that each of them and each token shows in the logits.
inline std::unique_ptr<Model> random_model(const ModelSettings& settings, const Graph& graph = Graph()) {
  std::unique_ptr<Model> model = make_model(graph.scope(), settings);
  uint64_t key = 0;
  for (const Tensor& parameter : graph.parameters()) {
    const bool is_gain = parameter.rank() == 1 && parameter.name().ends_with("weight");
    init::normal(0.3, is_gain ? 1 : 0)(parameter.floats(), {}, ++key);
  }
  return model;
}

/// Makes the folder, with these text files beside the model's own, and gives the model.
inline std::unique_ptr<Model> write_model_folder(const std::string& folder, const ModelSettings& settings,
                                                 FolderTexts texts = {}) {
  std::unique_ptr<Model> model = random_model(settings);
  std::filesystem::create_directories(folder);
  save(model->graph(), folder + "/model.safetensors");
  texts.emplace("config.json", config_text(model->settings(), {}));
  for (const auto& [name, contents] : texts) std::ofstream(folder + '/' + name, std::ios::binary) << contents;
  return model;
}

}  // namespace graft::test
