#include "models/export/gguf.h"

#include <filesystem>
#include <utility>

#include "framework/base/option_text.h"
#include "framework/io/file_error.h"
#include "framework/io/gguf.h"
#include "models/data/text/model_text.h"
#include "models/export/gguf/tensors.h"
#include "models/export/gguf/text_keys.h"
#include "models/families/family.h"

namespace graft {
namespace {

ModelSettings settings_for_gguf(const Model& model, const GgufOptions& options) {
  ModelSettings settings = model.settings().without_adapters();
  if (options.context < 0 || options.context > settings.context)
    throw Error(text(option_text("context"), " must be from 1 to the model's ", settings.context, ", not ",
                     options.context));
  if (options.context > 0) settings.context = options.context;
  return settings;
}

GgufLayout gguf_layout_of(const ModelSettings& settings) {
  if (settings.family().gguf) return settings.family().gguf(settings);
  std::vector<std::string> able;
  for (const Family* family : all_families()) {
    if (family->gguf) able.push_back(family->name);
  }
  throw Error(text("Graft writes GGUF only for the families ", join(able, " and "), ", and this model is ",
                   settings.kind, "; it can be exported to ONNX"));
}

GgufMetadata gguf_model_keys(const ModelSettings& settings, const GgufLayout& layout, GgufType type) {
  constexpr uint32_t quantization_version = 2;  // Of the layout of blocks.
  GgufMetadata keys{{"general.architecture", layout.architecture},
                    {"general.file_type", gguf_info(type).file_code},
                    {"general.quantization_version", quantization_version}};
  const auto add = [&](const std::string& key, GgufValue value) {
    keys.emplace_back(text(layout.architecture, '.', key), std::move(value));
  };
  add("vocab_size", static_cast<uint32_t>(settings.outputs));
  add("context_length", static_cast<uint32_t>(settings.context));
  add("embedding_length", static_cast<uint32_t>(settings.width));
  add("block_count", static_cast<uint32_t>(settings.layers));
  add("attention.head_count", static_cast<uint32_t>(settings.heads));
  for (const auto& [key, value] : layout.settings) add(key, value);
  return keys;
}

struct GgufContents {
  GgufMetadata metadata;
  std::vector<GgufTensor> tensors;
  std::vector<std::string> notes;
};

GgufContents gguf_contents_of(const TrainedModel& trained, const GgufOptions& options) {
  const ModelSettings settings = settings_for_gguf(trained.model(), options);
  const GgufLayout layout = gguf_layout_of(settings);
  if (!has_tokenizer(trained.preprocessing().files))
    throw Error("llama.cpp needs a tokenizer, and the model did not come with a tokenizer.json");
  gguf::TextKeys text_keys = gguf::text_keys_of(trained.preprocessing().files, settings.outputs);

  GgufContents contents{.metadata = gguf_model_keys(settings, layout, options.type),
                        .tensors = gguf::tensors_of(trained.model(), layout, options.type),
                        .notes = std::move(text_keys.notes)};
  for (auto& entry : text_keys.metadata) contents.metadata.push_back(std::move(entry));
  return contents;
}

}  // namespace

std::vector<std::string> export_gguf(const TrainedModel& trained, const std::string& path,
                                     const GgufOptions& options) {
  GgufContents contents;
  try {
    contents = gguf_contents_of(trained, options);
  } catch (const Error& error) {
    throw file_error(path, "cannot export: ", error.what());
  }
  contents.metadata.emplace_back("general.name", std::filesystem::path(path).stem().string());
  // The tensors' rows are read only as they are written, and so with the adapters merged.
  trained.model().merge_adapters();
  write_gguf(path, contents.metadata, contents.tensors);
  return std::move(contents.notes);
}

}  // namespace graft
