#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "framework/io/folder_files.h"
#include "framework/io/save.h"
#include "models/families/model.h"
#include "tests/support/files.h"
#include "tests/support/small_folders.h"
#include "tests/support/small_tokenizers.h"

namespace graft::test {

// The ids of `byte_level_tokenizer`, in which most bytes are tokens of their own.
inline constexpr int32_t turn_start = 264;
inline constexpr int32_t turn_end = 265;
inline constexpr int64_t small_vocabulary = 266;

/// A turn is its start, the role's first letter, the content, its end and a line break.
inline constexpr const char* small_chat_template =
    "{% for m in messages %}<|im_start|>{{ m.role[0] }}{{ m.content }}<|im_end|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>a{% endif %}";

inline std::map<std::string, std::string> small_chat_files() {
  return {{"tokenizer.json", byte_level_tokenizer().json()},
          {"tokenizer_config.json", R"({"eos_token":"<|im_end|>"})"},
          {"chat_template.jinja", small_chat_template}};
}

/// Puts `turn_end` after every text.
inline TokenizerFile closing_tokenizer() {
  TokenizerFile file = byte_level_tokenizer();
  file.post_processor = R"({"type":"TemplateProcessing","special_tokens":{"end":{"ids":[265]}},
      "single":[{"Sequence":{"id":"A","type_id":0}},{"SpecialToken":{"id":"end","type_id":0}}],
      "pair":[{"Sequence":{"id":"A","type_id":0}},{"Sequence":{"id":"B","type_id":1}}]})";
  return file;
}

/// Writes the folder "base", of an untrained Llama with those files, and returns its path.
inline std::string write_small_chat_model(const ScratchFolder& folder) {
  std::filesystem::create_directory(folder / "base");
  for (const auto& [name, contents] : small_chat_files()) folder.write("base/" + name, contents);
  folder.write("base/config.json",
               R"({"model_type":"llama","vocab_size":266,"num_hidden_layers":1,"num_attention_heads":2,)"
               R"("hidden_size":24,"intermediate_size":64,"max_position_embeddings":64,)"
               R"("tie_word_embeddings":true})");
  const Graph graph;
  const auto model = make_model(
      graph.scope(),
      {.kind = "llama", .outputs = small_vocabulary, .layers = 1, .heads = 2, .width = 24, .context = 64});
  save(graph, folder / "base/model.safetensors");
  return folder / "base";
}

/// A folder with a model in which each token shows in the logits, and whose end mark only the template names.
/// `texts` add files, or replace the tokenizer or the template.
inline void write_random_chat_model(const std::string& folder, FolderTexts texts = {}) {
  texts.emplace("tokenizer.json", byte_level_tokenizer().json());
  texts.emplace("chat_template.jinja", small_chat_template);
  const int32_t vocabulary = Tokenizer::from_json(texts.at("tokenizer.json")).size();
  write_model_folder(folder, small_llama({}, vocabulary), std::move(texts));
}

}  // namespace graft::test
